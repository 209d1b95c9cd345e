"""Opens a device to the lab's user through a group and a udev rule."""

from __future__ import annotations

import grp
from pathlib import Path

from ansible.module_utils.pollbench import Task


def _members(group: str) -> list[str] | None:
    try:
        return grp.getgrnam(group).gr_mem
    except KeyError:
        return None


def grant_group(task: Task, group: str, user: str, rules_file: Path, rules: str) -> None:
    if _members(group) is None and task.change(f"add the group {group}"):
        task.run("groupadd", "--system", group)
    is_member = user == "root" or user in (_members(group) or [])
    if not is_member and task.change(f"add {user} to the group {group}"):
        task.run("gpasswd", "--add", user, group)  # unlike usermod, it takes LDAP users too
    if task.set_file(rules_file, rules):
        task.attempt("udevadm", "control", "--reload")  # fails where udev is not running


def revoke_group(task: Task, group: str, rules_file: Path) -> None:
    if not rules_file.exists():
        return
    if _members(group) is not None and task.change(f"remove the group {group}"):
        task.run("groupdel", group)
    if task.set_file(rules_file, None):
        task.attempt("udevadm", "control", "--reload")

"""Where the scheduler may run a program, and whom it weighs it against."""

from __future__ import annotations

import glob
import os
from contextlib import suppress

from pollbench.testbed.agent import cputime, files


def unpin(group_id: int) -> None:
    """Let every thread of a program and its children run on any CPU."""
    everywhere = range(os.sysconf("SC_NPROCESSORS_CONF"))
    for pid in cputime.group_members(group_id):
        for thread in glob.glob(f"/proc/{pid}/task/*"):
            with suppress(OSError):
                os.sched_setaffinity(int(os.path.basename(thread)), everywhere)


def group_of(pid: int | None = None, root: str = "") -> str:
    """Nice levels count only within one of these groups. None asks for the agent's own."""
    folder = f"{root}/proc/{pid or 'self'}"
    for line in (files.read_text(f"{folder}/cgroup") or "").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers:
            while path.strip("/") and not files.exists(f"{root}/sys/fs/cgroup{path}/cpu.weight"):
                path = os.path.dirname(path)
        if path != "/" and (not controllers or "cpu" in controllers.split(",")):
            return f"cgroup {path}"
    # Outside a cgroup with the CPU controller, each session may be a group.
    enabled = files.read_text(f"{root}/proc/sys/kernel/sched_autogroup_enabled") or ""
    session = (files.read_text(f"{folder}/autogroup") or "").split()
    return session[0] if session and enabled.strip() == "1" else "/"


def as_this_user() -> list[str]:
    """The start of a command line by which root runs a program as the agent's user."""
    return ["setpriv", f"--reuid={os.getuid()}", f"--regid={os.getgid()}", "--clear-groups"]

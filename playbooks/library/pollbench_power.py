"""Loads the RAPL and IPMI drivers, and lets the lab's user read them. Neither has to exist."""

from __future__ import annotations

import grp
import os
from pathlib import Path

from ansible.module_utils.pollbench import STATE, Originals, Refusal, Task, run_module
from ansible.module_utils.pollbench_access import grant_group, revoke_group

GROUP = "pollbench"
RULES_FILE = Path("/etc/udev/rules.d/60-pollbench-power.rules")
COUNTER = "/sys%p/energy_uj"
RULES = f"""\
KERNEL=="ipmi[0-9]*", GROUP="{GROUP}", MODE="0660"
ACTION=="add", SUBSYSTEM=="powercap", TEST=="energy_uj", \
RUN+="/bin/chgrp {GROUP} {COUNTER}", RUN+="/bin/chmod 0440 {COUNTER}"
"""
# Folder and pattern of each sensor's files, its drivers, and the mode that opens it to the group.
SENSORS = {
    "RAPL": ("/sys/class/powercap", "intel-rapl:*/energy_uj", ["intel_rapl_msr"], 0o440),
    "in-band IPMI": ("/dev", "ipmi[0-9]*", ["ipmi_si", "ipmi_devintf"], 0o660),
}


def load(task: Task, drivers: list[str], originals: Originals) -> None:
    """A driver refuses to load where its hardware is missing, and that is no error here."""
    for driver in drivers:
        if Path("/sys/module", driver).exists():
            continue
        if task.check_only or task.attempt("modprobe", driver)[0] != 0:
            return
        originals.keep(driver, "driver")
        task.change(f"load {driver}")


def open_to_group(task: Task, path: Path, mode: int, originals: Originals) -> None:
    before = path.stat()
    is_open = grp.getgrgid(before.st_gid).gr_name == GROUP and before.st_mode & mode == mode
    if is_open or not task.change(f"open {path} to the group {GROUP}"):
        return
    originals.keep(str(path), [before.st_gid, before.st_mode & 0o777])
    os.chown(path, -1, grp.getgrnam(GROUP).gr_gid)
    path.chmod(before.st_mode & 0o777 | mode)
    if path.group() != GROUP:
        raise Refusal(f"{path} did not take the group {GROUP}.")


def grant(task: Task, originals: Originals) -> None:
    grant_group(task, GROUP, task.params["user"], RULES_FILE, RULES)
    for sensor, (folder, pattern, drivers, mode) in SENSORS.items():
        if not any(Path(folder).glob(pattern)):
            load(task, drivers, originals)
        paths = sorted(Path(folder).glob(pattern))
        for path in paths:
            open_to_group(task, path, mode, originals)
        if not paths:
            task.notes.append(f"no {sensor} sensor was found, so its readings will be absent")


def revoke(task: Task, originals: Originals) -> None:
    if RULES_FILE.exists():
        # udev opened those that appeared after the rule did, so they have no record.
        for folder, pattern, _, mode in SENSORS.values():
            for path in Path(folder).glob(pattern):
                gid, permissions = originals.values.get(str(path), (0, mode & 0o700))
                if task.change(f"close {path} again"):
                    os.chown(path, -1, gid)
                    path.chmod(permissions)
    revoke_group(task, GROUP, RULES_FILE)
    for driver in [name for name, kind in originals.values.items() if kind == "driver"][::-1]:
        if task.change(f"unload {driver}"):
            task.attempt("modprobe", "--remove", driver)  # others may have come to use it
    if not task.check_only:
        originals.replace({})


def apply(task: Task) -> None:
    (grant if task.params["state"] == "present" else revoke)(task, Originals("power"))


if __name__ == "__main__":
    run_module({**STATE, "user": {}}, apply)

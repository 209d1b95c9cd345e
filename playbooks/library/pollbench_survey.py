"""The few facts that the roles need, and which of the wanted packages are missing. No root."""

from __future__ import annotations

import os
import platform
import pwd
import shlex
from pathlib import Path

from ansible.module_utils.pollbench import Refusal, Task, parse_cpus, read, run_module

FAMILIES = {"debian": "debian", "ubuntu": "debian", "rhel": "rhel", "fedora": "rhel"}


def os_family() -> str:
    release = dict(word.split("=", 1) for word in shlex.split(read("/etc/os-release"), True))
    for name in [release.get("ID", ""), *release.get("ID_LIKE", "").split()]:
        if name in FAMILIES:
            return FAMILIES[name]
    raise Refusal(
        f"{release.get('PRETTY_NAME', 'This system')} is not supported. "
        "Use Debian, Ubuntu or a system of the RHEL family."
    )


def missing_packages(task: Task, family: str, wanted: list[str]) -> list[str]:
    if family == "rhel":
        return [name for name in wanted if task.attempt("rpm", "-q", "--whatprovides", name)[0]]
    listing = task.run("dpkg-query", "-W", "-f", "${db:Status-Status} ${Package} ${Provides}\n")
    present = {
        name
        for line in listing.splitlines()
        if line.startswith("installed ")
        for name in line.replace(",", " ").split()[1:]
    }
    return [name for name in wanted if name not in present]


def survey(task: Task) -> None:
    online = read("/sys/devices/system/cpu/online")
    unknown = sorted(set(task.params["cores"]) - parse_cpus(online))
    if unknown:
        raise Refusal(f"pollbench_cores names CPU {unknown[0]}, but the host has only {online}.")
    family = os_family()
    kernel = task.params["kernel"] or platform.release()
    wanted = {
        name.format(kernel=kernel) for group in task.params["packages"] for name in group[family]
    }
    task.result["ansible_facts"] = {
        "pollbench_host": {
            "family": family,
            "kernel": kernel,
            "user": pwd.getpwuid(os.geteuid()).pw_name,
            "cache": str(Path.home() / ".cache/pollbench"),
            "boot_id": read("/proc/sys/kernel/random/boot_id"),
            # sudo drops this variable, so it is read here.
            "ssh_connection": os.environ.get("SSH_CONNECTION", ""),
            "missing_packages": missing_packages(task, family, sorted(wanted)),
        }
    }


if __name__ == "__main__":
    run_module(
        {
            "cores": {"type": "list", "elements": "int", "default": []},
            "packages": {"type": "list", "elements": "dict", "default": []},
            "kernel": {"default": ""},
        },
        survey,
    )

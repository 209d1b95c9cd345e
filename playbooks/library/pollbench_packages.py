"""Installs packages with apt-get or dnf.

Ansible's apt module needs python3-apt, which a fresh host lacks, and gives up when any one of the
host's repositories is unreachable, even one that we do not need.
"""

from __future__ import annotations

from ansible.module_utils.pollbench import Task, run_module

# meson, ninja and the -devel packages are in this repository, which is off by default.
BUILDER_REPOSITORIES = ("crb", "powertools", "codeready")


def install_with_apt(task: Task, names: list[str]) -> None:
    task.attempt("apt-get", "update")
    task.run(
        *("apt-get", "install", "--yes", "--no-install-recommends", "--no-remove"),
        *("-o", "DPkg::Lock::Timeout=300", *names),
        env={"DEBIAN_FRONTEND": "noninteractive"},
        fix="Check the host's package sources (on Ubuntu, enable universe).",
    )


def install_with_dnf(task: Task, names: list[str]) -> None:
    rows = task.run("dnf", "repolist", "--disabled", "--quiet").splitlines()
    builders = [
        f"--enablerepo={name}"
        for name in (row.split()[0] for row in rows if row.strip())
        if any(word in name for word in BUILDER_REPOSITORIES)
        and not any(word in name for word in ("debug", "source", "eus"))
    ]
    task.run(
        *("dnf", "install", "--assumeyes", *builders, *names),
        fix="Check the host's repositories (dkms needs EPEL).",
    )


def install(task: Task) -> None:
    names = task.params["names"]
    if task.change(f"install {' '.join(names)}"):
        (install_with_apt if task.params["family"] == "debian" else install_with_dnf)(task, names)


if __name__ == "__main__":
    run_module(
        {
            "names": {"type": "list", "elements": "str", "required": True},
            "family": {"choices": ["debian", "rhel"], "required": True},
        },
        install,
    )

"""The programs on this machine that guests are made with."""

import os
import shutil
import subprocess
from pathlib import Path

from pollbench.analysis.errors import LabError

PACKAGES = {
    "qemu-system-x86_64": "qemu-system-x86",
    "mmdebstrap": "mmdebstrap",
    "bwrap": "bubblewrap",
    "mke2fs": "e2fsprogs",
    "ssh-keygen": "openssh-client",
}


def cache_folder() -> Path:
    return Path.home() / ".cache/pollbench/guests"


def find(program: str) -> str | None:
    return shutil.which(program, path=f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin")


def check_installed() -> None:
    if os.uname().machine != "x86_64":
        raise LabError("guests can be built on x86-64 only", "Use the local lab, or real hosts.")
    if missing := [package for program, package in PACKAGES.items() if not find(program)]:
        raise LabError(
            "guests need programs that are not installed",
            f"Run `sudo apt-get install {' '.join(missing)}`.",
        )


def run(*argv: str | Path, fix: str = "", pass_fds: tuple[int, ...] = ()) -> str:
    done = subprocess.run(
        [find(str(argv[0])) or argv[0], *argv[1:]],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        pass_fds=pass_fds,
    )
    if done.returncode != 0:
        tail = "\n".join(done.stderr.strip().splitlines()[-15:])
        raise LabError(f"{Path(argv[0]).name} failed:\n{tail}", fix)
    return done.stdout

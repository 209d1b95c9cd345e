"""What a virtual machine needs of its host."""

from __future__ import annotations

import os
import re
from contextlib import suppress

from pollbench.testbed.agent import files


def has_kvm() -> bool:
    flags = files.read_text("/proc/cpuinfo") or ""
    return os.access("/dev/kvm", os.R_OK | os.W_OK) and bool(re.search(r"\b(vmx|svm)\b", flags))


def pin_threads(pid: int, cpus: list[int]) -> None:
    """Virtual CPU n gets the nth CPU. QEMU's other threads and its vhost workers get the last."""
    threads = files.read_matching(f"/proc/{pid}/task/*/comm")
    # Before Linux 6.4 a vhost worker is a kernel thread, outside QEMU's process.
    others = files.read_matching("/proc/[0-9]*/comm")
    threads.update({path: name for path, name in others.items() if name == f"vhost-{pid}"})
    for path, name in threads.items():
        virtual = re.match(r"CPU (\d+)/", name)
        cpu = cpus[int(virtual[1]) % len(cpus)] if virtual else cpus[-1]
        with suppress(ProcessLookupError):
            os.sched_setaffinity(int(path.split("/")[-2]), [cpu])

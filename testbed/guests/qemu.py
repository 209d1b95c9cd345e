"""Starts and ends one guest. Its folder holds NAME.pid and its console, NAME.log."""

import os
import select
import signal
import socket
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pollbench.testbed.guests.image import CPU, Image
from pollbench.testbed.guests.tools import run
from pollbench.testbed.guests.tree import MANAGEMENT_MAC

MEMORY_MB = 2048
MANAGEMENT_SLOT = 2
FIRST_PORT_SLOT = 0x10
EXIT_DEADLINE_S = 10


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@dataclass(frozen=True)
class Guest:
    name: str
    # A -netdev value without its id for each test port, such as tap,ifname=tap0,script=no.
    netdevs: Sequence[str] = ()
    # Descriptors that those refer to.
    descriptors: tuple[int, ...] = ()
    ssh_port: int = field(default_factory=_free_port)

    @property
    def ports(self) -> list[str]:
        return [f"0000:00:{FIRST_PORT_SLOT + n:02x}.0" for n in range(len(self.netdevs))]


def _escaped(path: Path) -> str:
    return str(path).replace(",", ",,")


def qemu_argv(image: Image, guest: Guest, folder: Path) -> list[str]:
    """Always emulated, even where KVM exists, so that guests behave alike on every machine."""
    forward = f"tcp:127.0.0.1:{guest.ssh_port}-:22"
    argv = [
        *("qemu-system-x86_64", "-name", guest.name, "-nodefaults", "-display", "none"),
        *("-accel", "tcg,thread=multi", "-cpu", CPU, "-smp", "2", "-m", str(MEMORY_MB)),
        *("-machine", "q35,kernel-irqchip=split,sata=off", "-device", "intel-iommu,intremap=on"),
        *("-kernel", str(image.loader), "-device", "virtio-rng-pci,addr=4"),
        *("-drive", f"file={_escaped(image.disk)},format=raw,if=none,id=disk,snapshot=on"),
        *("-device", "virtio-blk-pci,drive=disk,addr=3"),
        *("-device", "ipmi-bmc-sim,id=bmc", "-device", "isa-ipmi-kcs,bmc=bmc"),
        *("-netdev", f"user,id=ssh,restrict=on,hostfwd={forward}"),
        *(
            "-device",
            f"virtio-net-pci,netdev=ssh,mac={MANAGEMENT_MAC},addr={MANAGEMENT_SLOT},romfile=",
        ),
        *("-serial", f"file:{folder / guest.name}.log"),
        *("-daemonize", "-pidfile", f"{folder / guest.name}.pid"),
    ]
    for n, netdev in enumerate(guest.netdevs):
        mac = f"52:54:00:{guest.ssh_port >> 8:02x}:{guest.ssh_port & 255:02x}:{n:02x}"
        argv += ["-netdev", f"{netdev},id=port{n}"]
        argv += [
            "-device",
            f"e1000e,netdev=port{n},mac={mac},addr={FIRST_PORT_SLOT + n:x},romfile=",
        ]
    return argv


def start(image: Image, guest: Guest, folder: Path) -> None:
    run(*qemu_argv(image, guest, folder), pass_fds=guest.descriptors)


def running_pid(pid_file: Path) -> int | None:
    """A process id may have been reused, so the command line must name this very file."""
    with suppress(OSError, ValueError):
        pid = int(pid_file.read_text())
        if os.fsencode(pid_file) in Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0"):
            return pid
    return None


def stop(pid_file: Path) -> bool:
    """Whether it was running."""
    pid = running_pid(pid_file)
    if pid is not None:
        with suppress(ProcessLookupError), open(os.pidfd_open(pid), "rb") as process:
            for number in (signal.SIGTERM, signal.SIGKILL):
                signal.pidfd_send_signal(process.fileno(), number)
                if select.select([process], [], [], EXIT_DEADLINE_S)[0]:
                    break
    pid_file.unlink(missing_ok=True)
    return pid is not None

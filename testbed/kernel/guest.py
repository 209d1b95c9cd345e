"""A QEMU guest on the DUT, for as long as one DUT lasts, on a tap of the DUT's network."""

import shlex
import signal
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from pollbench.analysis.errors import LabError
from pollbench.testbed.agent import files, processes, vm
from pollbench.testbed.guests import BOOT_DEADLINE_S, qemu
from pollbench.testbed.guests.image import Image, build_image
from pollbench.testbed.guests.tree import USER
from pollbench.testbed.hosts.host import Host
from pollbench.testbed.hosts.process import Command, Process
from pollbench.testbed.hosts.transport import Channel, Transport
from pollbench.testbed.kernel.network import Network
from pollbench.testbed.lab import Node

_COPY_CHUNK_BYTES = 1 << 20
_RECEIVE = (
    'gzip -d | dd of="$0.part" bs=64k iflag=fullblock conv=sparse status=none && mv "$0.part" "$0"'
)


@dataclass(frozen=True)
class RunningGuest:
    # With root's rights.
    host: Host
    emulated: bool
    # Of QEMU, and the start of a command line that runs in the guest; both on the DUT.
    pid: int
    ssh: Sequence[str]


@dataclass(frozen=True)
class _ThroughTheDut:
    """The guest's SSH port is on the DUT's loopback, which the controller may not reach."""

    dut: Transport
    ssh: Sequence[str]
    python: str = "python3"

    def open(self, argv: Sequence[str], *, root: bool) -> Channel:
        command = ["sudo", "-n", "--", *argv] if root else argv
        return self.dut.open([*self.ssh, shlex.join(command)], root=True)

    def close(self) -> None:
        self.dut.close()


def copy_disk(host: Host, disk: Path, folder: str) -> str:
    """Its name holds the hash of what it was made from, so a copy is kept for later runs."""
    target = f"{folder}/{disk.name}"
    if not host.call(files.exists, target):
        host.call(files.make_folder, folder)
        with closing(host.node.connect()) as transport, disk.open("rb") as source:
            channel = transport.open(["sh", "-c", _RECEIVE, target], root=False)
            packer = zlib.compressobj(1, wbits=31)
            try:
                while chunk := source.read(_COPY_CHUNK_BYTES):
                    channel.write(packer.compress(chunk))
                channel.write(packer.flush())
            except OSError:
                pass  # The missing file and the command's complaint say more.
            complaint = channel.close()
        if not host.call(files.exists, target):
            raise LabError(f"{host.name}: cannot store the guest's disk: {complaint}", "Free 2 GB.")
    return target


def _image_on(host: Host) -> Image:
    image = build_image()
    return replace(
        image,
        disk=Path(copy_disk(host, image.disk, f"{host.home}/.cache/pollbench/guests")),
        loader=Path(host.root.upload(image.loader)),
        key=Path(host.root.upload(image.key)),
    )


def _ssh(network: Network, image: Image, guest: qemu.Guest) -> list[str]:
    known_hosts = f"{network.host.scratch}/known_hosts"
    line = f"[127.0.0.1]:{guest.ssh_port} {image.host_key}\n"
    network.host.call(files.write_text, known_hosts, line)
    network.host.call(processes.check, ["chmod", "600", str(image.key)])
    options = ("BatchMode=yes", "IdentitiesOnly=yes", f"UserKnownHostsFile={known_hosts}")
    return [
        *network.launcher,
        *("ssh", "-F", "none", "-i", str(image.key), "-p", str(guest.ssh_port)),
        *(f"-o{option}" for option in options),
        f"{USER}@127.0.0.1",
    ]


def _await_login(host: Host, ssh: list[str], machine: Process) -> None:
    give_up_s = time.monotonic() + BOOT_DEADLINE_S
    # sshd answers before the other services have started, and they would be measured too.
    booted = [*ssh, "sudo systemctl is-system-running --wait; true"]
    while host.call(processes.run, booted, 15)["status"] != 0:
        machine.check_alive()
        if time.monotonic() > give_up_s:
            raise machine.failure(f"did not boot within {BOOT_DEADLINE_S} s")
        time.sleep(0.5)


@contextmanager
def booted_guest(
    dut: Host,
    network: Network,
    tap: str | None = None,
    launcher: Sequence[str] = (),
    cpu_count: int = 2,
) -> Iterator[RunningGuest]:
    host, image = network.host, _image_on(dut)
    kvm, vhost = host.call(vm.has_kvm), host.call(files.exists, "/dev/vhost-net")
    netdev = f"tap,ifname={tap},script=no,downscript=no,vhost={'on' if kvm and vhost else 'off'}"
    guest = qemu.Guest(
        "guest", [netdev] if tap else [], nic_model="virtio-net-pci", kvm=kvm, cpu_count=cpu_count
    )
    argv = [*launcher, *network.launcher, *qemu.qemu_argv(image, guest, Path(host.scratch))]
    with ExitStack() as stack:
        command = Command(argv, talks=False, stop_signal=signal.SIGTERM)
        machine = stack.enter_context(host.start("guest", command))
        ssh = _ssh(network, image, guest)
        _await_login(host, ssh, machine)
        transport = stack.enter_context(closing(_ThroughTheDut(dut.node.connect(), ssh)))
        node = Node(f"the guest on {dut.name}", cores=(1, 0), ports=tuple(guest.ports))
        inside = Host(node, transport, stack, lambda *_: None)
        yield RunningGuest(inside.root, not kvm, machine.pid, ssh)


@contextmanager
def running_guest(
    dut: Host, network: Network, tap: str, cpus: list[int], launcher: Sequence[str]
) -> Iterator[RunningGuest]:
    with booted_guest(dut, network, tap, launcher) as guest:
        network.host.call(vm.pin_threads, guest.pid, cpus)
        yield guest

"""A busybox guest under QEMU: a shell on a serial port, and the far ends of two NICs' cables."""

import re
import select
import shutil
import socket
import subprocess
from pathlib import Path

from tests.kmod.wire import Wire
from tests.needs import need_program

NIC_MODELS = {"e1000e": "e1000e", "virtio_net": "virtio-net-pci"}
COMMAND_TIMEOUT_S = 300


def add_program(root, program, folder="usr/bin"):
    """Copy a program or a plugin into a guest's tree, with the libraries that it loads."""
    (root / folder).mkdir(parents=True, exist_ok=True)
    shutil.copy(program, root / folder)
    listing = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    for library in re.findall(r"(/\S+) \(0x", listing):
        copy = root / library.lstrip("/")
        if not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(library, copy)


def pack(root, archive):
    names = "\n".join(str(path.relative_to(root)) for path in root.rglob("*"))
    command = [need_program("cpio", "cpio"), "--quiet", "-oH", "newc", "-R", "0:0", "-O", archive]
    subprocess.run(command, input=names, text=True, cwd=root, check=True)


class Guest:
    def __init__(self, kernel, initramfs, console):
        self.console = Path(console)
        self.wires = {}
        command = [
            need_program("qemu-system-x86_64", "qemu-system-x86"),
            *("-nodefaults", "-display", "none", "-no-reboot", "-M", "q35", "-m", "1024"),
            # With a thread per CPU, QEMU before 8.1 can crash a kernel that patches its own code.
            *("-accel", "tcg,thread=single", "-cpu", "Nehalem", "-smp", "2"),
            *("-kernel", kernel.image, "-initrd", initramfs),
            # The allocator checks turn a use after free into a line in the log.
            *("-append", "console=ttyS0 quiet panic=-1 tsc=reliable slub_debug=FZP,kmalloc-*"),
            *("-serial", f"file:{console}", "-serial", "stdio"),
        ]
        far_ends = []
        for index, (driver, model) in enumerate(NIC_MODELS.items()):
            near, far = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
            wire = self.wires[driver] = Wire(near, index, driver)
            far_ends.append(far)
            command += ["-netdev", f"dgram,id=n{index},local.type=fd,local.str={far.fileno()}"]
            command += ["-device", f"{model},netdev=n{index},mac={wire.guest_mac},romfile="]
        self._qemu = subprocess.Popen(
            [need_program("setpriv", "util-linux"), "--pdeathsig", "KILL", *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            pass_fds=[far.fileno() for far in far_ends],
        )
        for far in far_ends:
            far.close()
        self._read_reply()

    def close(self):
        self._qemu.kill()
        self._qemu.communicate()
        for wire in self.wires.values():
            wire.close()

    def _read_reply(self):
        text = b""
        while not (end := re.search(rb"@@ (\d+)\n", text)):
            readable = select.select([self._qemu.stdout], [], [], COMMAND_TIMEOUT_S)[0]
            chunk = self._qemu.stdout.read(4096) if readable else b""
            if not chunk:
                self._qemu.kill()
                raise RuntimeError(f"the guest hung or died: {text}\n{self.console.read_text()}")
            text += chunk
        return int(end[1]), text[: end.start()].decode().strip()

    def attempt(self, command):
        """Run one line of shell, and return its status and output."""
        self._qemu.stdin.write(command.encode() + b"\n")
        return self._read_reply()

    def run(self, command):
        status, output = self.attempt(f"set -e; {command}")
        assert status == 0, f"{command}: {output}"
        return output

    def refusal(self, command):
        status, output = self.attempt(command)
        assert status != 0, f"{command} succeeded"
        return output

    def wait_for(self, condition):
        self.run(f"n=0; until {condition}; do n=$((n+1)); [ $n -lt 1000 ]; sleep 0.1; done")

    def connect(self, wire):
        """Name and address the NIC on a wire, whose driver has just bound it."""
        name = wire.driver
        self.run(
            f"ip link set $(grep -l {wire.guest_mac} /sys/class/net/*/address | cut -d/ -f5) "
            f"name {name}; ip address add {wire.guest_ip}/24 dev {name}"
        )
        self.link_up(wire)

    def link_up(self, wire):
        name = wire.driver
        self.run(f"ip link set {name} up")
        # The state lags the carrier by up to a second, and replies need both.
        folder = f"/sys/class/net/{name}"
        self.wait_for(f"grep -q 1 {folder}/carrier && grep -q up {folder}/operstate")
        self.run(f"ip neighbour replace {wire.host_ip} lladdr {wire.host_mac} dev {name}")

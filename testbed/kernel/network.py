"""A network namespace on a host: the host's own, or one that lasts as long as the run."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from pollbench.analysis.errors import LabError
from pollbench.testbed.agent import files, journal, nic, processes
from pollbench.testbed.hosts.host import Host
from pollbench.testbed.hosts.process import Command

_START_DEADLINE_S = 30
# The namespace lives while this does, which is until its input closes. No file names it.
_HOLDER = """
mount -t sysfs sysfs /sys
echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6 || true
ip link set lo up
echo up
exec cat
"""


def as_root(host: Host, purpose: str) -> Host:
    try:
        return host.root
    except LabError as error:
        raise LabError(
            f"{purpose} needs root, which {host.name} refused ({error.cause})",
            "Run `sudo -v` first, or run as root.",
        ) from None


def require_programs(host: Host, **packages: str) -> None:
    if missing := [
        package for name, package in packages.items() if not host.call(files.which, name)
    ]:
        raise LabError(
            f"{host.name} lacks {', '.join(missing)}", "Run `pollbench provision`, or install it."
        )


@dataclass(frozen=True)
class Network:
    """Changes to the host's own namespace are journalled; the run's own vanishes whole."""

    # With root's rights.
    host: Host
    # Of the process that holds the namespace; None for the host's own.
    pid: int | None = None

    @property
    def path(self) -> str:
        return f"/proc/{self.pid or 'self'}/ns/net"

    @property
    def launcher(self) -> tuple[str, ...]:
        return ("nsenter", f"--net={self.path}") if self.pid else ()

    def run(self, command: str, undo: str | None = None, last: Sequence[str] = ()) -> str:
        """The words of both commands are split at spaces. Those of `last` are not."""
        if undo and not self.pid:
            self.host.call(nic.will_undo_by_command, undo.split())
        return self.host.call(processes.check, [*self.launcher, *command.split(), *last])

    def attempt(self, command: str) -> str:
        """The output of a command that may fail."""
        argv = [*self.launcher, *command.split()]
        return str(self.host.call(processes.run, argv, _START_DEADLINE_S)["stdout"])

    def ip_add(self, kind: str, what: str) -> None:
        self.run(f"ip {kind} add {what}", undo=f"ip {kind} delete {what}")

    def _file(self, interface: str, name: str) -> str:
        root = f"/proc/{self.pid}/root" if self.pid else ""
        return f"{root}/sys/class/net/{interface}/{name}"

    def read(self, interface: str, name: str) -> str:
        return (self.host.call(files.read_text, self._file(interface, name)) or "").strip()

    def write(self, interface: str, name: str, value: str) -> None:
        write = files.write_text if self.pid else journal.write_setting
        self.host.call(write, self._file(interface, name), value)

    def enable_ipv6(self, interface: str) -> bool:
        """False on a kernel without IPv6."""
        key = f"net/ipv6/conf/{interface}/disable_ipv6"
        state = self.attempt(f"sysctl -n {key}").strip()
        if state == "1":
            self.run(f"sysctl -w {key}=0", undo=f"sysctl -w {key}=1")
        return bool(state)

    def set_up(self, interface: str) -> None:
        if not int(self.read(interface, "flags"), 16) & 1:
            self.run(f"ip link set {interface} up", undo=f"ip link set {interface} down")


@contextmanager
def own_network(host: Host) -> Iterator[Network]:
    """IPv6 starts off in it, so that the kernel sends nothing unasked."""
    command = Command(["unshare", "--net", "--mount", "sh", "-ec", _HOLDER])
    with host.start("namespace", command) as holder:
        if holder.read_line(_START_DEADLINE_S) is None:
            raise LabError(
                f"{host.name}: cannot make a network namespace: {holder.log().strip()}",
                "It needs root; in a container, CAP_SYS_ADMIN and CAP_NET_ADMIN too.",
            )
        yield Network(host, holder.pid)

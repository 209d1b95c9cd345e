"""A real sshd on loopback for the current user, and a relay that stands for a faulty network."""

import getpass
import os
import select
import shlex
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import yaml

from tests.needs import need_program


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def make_key(path, kind="ed25519", passphrase=""):
    """Returns the public key."""
    subprocess.run(["ssh-keygen", "-q", "-t", kind, "-N", passphrase, "-f", path], check=True)
    return Path(f"{path}.pub").read_text()


@dataclass
class Sshd:
    folder: Path
    port: int

    @property
    def key(self):
        return self.folder / "key"

    @property
    def home(self):
        """What its sessions get as HOME."""
        return self.folder / "home"

    @property
    def logins(self):
        return (self.folder / "log").read_text().count("Accepted publickey")

    def variables(self, **overrides):
        """The host variables that reach it, whatever the user's own ssh configuration says."""
        return {
            "ansible_host": "127.0.0.1",
            "ansible_port": self.port,
            "ansible_user": getpass.getuser(),
            "ansible_ssh_private_key_file": str(self.key),
            "ansible_ssh_common_args": shlex.join(["-F", str(self.folder / "ssh_config")]),
            "ansible_python_interpreter": sys.executable,
        } | overrides

    def write_inventory(self, path, **overrides):
        """This machine as DUT and generator, on a virtual link. An override of None unsets."""
        cpus = sorted(os.sched_getaffinity(0))
        variables = {k: v for k, v in self.variables(**overrides).items() if v is not None}
        groups = {
            "all": {"vars": variables},
            "dut": {"hosts": {"near-dut": {"pollbench_cores": cpus[1:2] or [cpus[0] + 1]}}},
            "generator": {"hosts": {"near-generator": {"pollbench_cores": cpus[:1]}}},
        }
        path.write_text(yaml.safe_dump(groups))
        return path


def _configure(sshd):
    folder = sshd.folder
    sshd.home.mkdir()
    (folder / "authorized_keys").write_text(make_key(sshd.key))
    (folder / "known_hosts").write_text(f"loopback {make_key(folder / 'host_key')}")
    make_key(folder / "host_key_ecdsa", "ecdsa")
    (folder / "ssh_config").write_text(
        f"HostKeyAlias loopback\nUserKnownHostsFile {folder}/known_hosts\n"
        "GlobalKnownHostsFile /dev/null\nIdentityAgent none\n"
    )
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{sshd.port}\nPidFile none\nStrictModes no\n"
        f"HostKey {folder}/host_key\nHostKey {folder}/host_key_ecdsa\n"
        f"AuthorizedKeysFile {folder}/authorized_keys\nSetEnv HOME={sshd.home}\n"
        "PasswordAuthentication no\nKbdInteractiveAuthentication no\n"
        "Subsystem sftp internal-sftp\n"
    )


@contextmanager
def running_sshd(folder):
    program = need_program("sshd", "openssh-server")
    need_program("ssh", "openssh-client")
    sshd = Sshd(folder, free_port())
    _configure(sshd)
    if os.geteuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)  # its service would make this
    log = folder / "log"
    log.touch()
    with subprocess.Popen([program, "-D", "-E", log, "-f", folder / "sshd_config"]) as process:
        try:
            while "Server listening" not in log.read_text():
                assert process.poll() is None, log.read_text()
                time.sleep(0.01)
            yield sshd
        finally:
            process.terminate()


class Relay:
    """Passes connections on to a port until it is told to cut them, or to fall silent."""

    def __init__(self, port):
        self._to = ("127.0.0.1", port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._ends = []
        self.port = self._listener.getsockname()[1]
        self.silent = False
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                ends = self._listener.accept()[0], socket.create_connection(self._to)
                self._ends += ends
                threading.Thread(target=self._pass_on, args=ends, daemon=True).start()

    def _pass_on(self, near, far):
        for end in (near, far):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with near, far, suppress(OSError):
            while True:
                source = select.select([near, far], [], [])[0][0]
                if not (data := source.recv(1 << 16)):
                    return
                if not self.silent:
                    (far if source is near else near).sendall(data)

    def cut(self):
        for end in self._ends:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.cut()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

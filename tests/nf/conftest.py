from contextlib import contextmanager
from dataclasses import dataclass

import pytest

from tests.nf.frames import PEER_MACS
from tests.program import Program, eal, read_pcap, write_pcap


@dataclass
class Outcome:
    """What left each port, with the ports' own addresses and the counters."""

    ports: list[list[bytes]]
    macs: list[bytes]
    values: dict

    @classmethod
    def of(cls, ports, ready, values):
        macs = [bytes.fromhex(port["mac"].replace(":", "")) for port in ready["ports"]]
        return cls(ports, macs, values)

    @property
    def frames(self):
        (only,) = self.ports
        return only

    @property
    def drops(self):
        return {
            name.removeprefix("drops_"): count
            for name, count in self.values.items()
            if name.startswith("drops_") and count
        }

    def readdressed(self, frames, port=0):
        """The frames as they are to leave this port."""
        return [PEER_MACS[port] + self.macs[port] + frame[12:] for frame in frames]


class Forwarder:
    """Runs the real forwarder on capture files. Keywords become options."""

    def __init__(self, path, folder):
        self.path, self.folder = path, folder

    @contextmanager
    def started(self, nf, streams, vdevs=(), workers=1, **options):
        ports = [f"net_pcap{port},{stream}" for port, stream in enumerate(streams)]
        options |= {"nf": nf, "peer_mac": ",".join(mac.hex(":") for mac in PEER_MACS[: len(ports)])}
        words = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
        arguments = eal(*ports, *vdevs, workers=workers, megabytes=128)
        with Program(self.path, arguments, "--ring-size=256", *words) as program:
            yield program

    def streams(self, inputs):
        return [
            f"rx_pcap={write_pcap(self.folder / f'in{port}.pcap', frames)},"
            f"tx_pcap={self.folder}/out{port}.pcap"
            for port, frames in enumerate(inputs)
        ]

    def __call__(self, nf, *inputs, **options):
        """Each input is the frames that arrive on one port."""
        total = sum(map(len, inputs))
        with self.started(nf, self.streams(inputs), **options) as program:
            counters = program.counters_when(lambda v: v["tx_packets"] + v["nf_drops"] == total)
            program.stop()
        ports = [read_pcap(self.folder / f"out{port}.pcap") for port in range(len(inputs))]
        return Outcome.of(ports, program.first, counters["values"])

    def refusal(self, nf, **options):
        """The cause that it gives for refusing to start."""
        with self.started(nf, self.streams([[]]), **options) as program:
            assert program.first["event"] == "error", program.first
            assert program.process.wait() == 2
        assert program.first["fix"]
        return program.first["cause"]

    def file(self, *lines):
        path = self.folder / "table.txt"
        path.write_text("\n".join(lines) + "\n")
        return path


@pytest.fixture
def forward(build_prefix, tmp_path):
    return Forwarder(build_prefix / "bin/pollbench-forwarder", tmp_path)

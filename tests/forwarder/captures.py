"""Numbered frames, and pcap ports that carry them."""

import struct

from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from tests.program import read_pcap, write_pcap

HEADER_BYTES = 42


def numbered(count, stream=0, to="198.19.0.1", size=64):
    payload_bytes = size - 4 - HEADER_BYTES
    ether = Ether(src="02:00:00:00:01:00", dst="02:00:00:00:02:00")
    datagram = IP(src="198.18.0.1", dst=to) / UDP(sport=1024, dport=9, chksum=0)
    header = bytes(ether / datagram / bytes(payload_bytes))[:HEADER_BYTES]
    return [
        header + struct.pack("!II", stream, i).ljust(payload_bytes, b"\0") for i in range(count)
    ]


def stamps(frames):
    return [struct.unpack_from("!II", frame, HEADER_BYTES) for frame in frames]


def rx_arguments(folder, port, queues):
    paths = (write_pcap(folder / f"in{port}.{q}", frames) for q, frames in enumerate(queues))
    return f"net_pcap{port}" + "".join(f",rx_pcap={path}" for path in paths)


def file_port(folder, port, *queues, tx_queues=None):
    outputs = (f",tx_pcap={folder}/out{port}.{q}" for q in range(tx_queues or len(queues)))
    return rx_arguments(folder, port, queues) + "".join(outputs)


def replay_port(folder, *queues):
    return rx_arguments(folder, 0, queues) + ",infinite_rx=1"


def sent(folder, port, queue=0):
    return read_pcap(folder / f"out{port}.{queue}")


def forward_all(program, count):
    """Return the values once that many frames have left, and the output files are closed."""
    values = program.counters_when(lambda values: values["tx_packets"] >= count)["values"]
    program.stop()
    return values

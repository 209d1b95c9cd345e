"""l2 and l3 take whole groups of packets at once. Bursts of one never reach that code."""

import random
import struct

import pytest
from scapy.utils import checksum
from tests.forwarder.captures import file_port, numbered, sent
from tests.program import eal

ROUTES = "0.0.0.0/1 0 02:00:00:00:00:aa\n128.0.0.0/2 0 02:00:00:00:00:bb\n198.19.0.0/16 0\n"
# Offset and new bytes: each check of the header, on both sides of its limit.
CHANGES = [
    *((12, kind) for kind in (b"\x86\xdd", b"\x08\x06", b"\x09\x00")),
    *((14, bytes([first])) for first in (0x44, 0x46, 0x55)),
    *((16, struct.pack("!H", length)) for length in (19, 20, 46, 47, 0xFFFF)),
    *((22, bytes([ttl])) for ttl in (0, 1, 2, 255)),
    *((30, bytes([network])) for network in (10, 130, 200)),
]


def sealed(frame, offset, value):
    frame = bytearray(frame)
    frame[offset : offset + len(value)] = value
    frame[24:26] = bytes(2)
    frame[24:26] = struct.pack("!H", checksum(bytes(frame[14:34])))
    return bytes(frame)


def mostly_good_frames():
    """Every value of the checksum, with an odd frame in every lane of a group now and then."""
    chance, (plain,) = random.Random(1), numbered(1)
    for identity in range(1 << 16):
        frame = sealed(plain, 18, struct.pack("!H", identity))
        yield frame
        if chance.random() < 0.02:
            damaged = [frame[:13], frame[:33], frame[:25] + bytes([frame[25] ^ 1]) + frame[26:]]
            yield chance.choice([*damaged, *(sealed(frame, *change) for change in CHANGES)])


@pytest.fixture(scope="module")
def frames():
    return list(mostly_good_frames())


@pytest.mark.parametrize("function", ["l2", "l3"])
def test_groups_give_the_same_bytes_as_single_packets(forwarder, tmp_path, frames, function):
    (tmp_path / "routes").write_text(ROUTES)
    routes = [f"--routes-file={tmp_path}/routes"] if function == "l3" else []
    outcomes = []
    for burst in (1, 32):
        arguments = eal(file_port(tmp_path, 0, frames))
        with forwarder(arguments, f"--nf={function}", f"--rx-burst={burst}", *routes) as program:
            values = program.counters_when(
                lambda values: values["tx_packets"] + values["nf_drops"] == len(frames)
            )["values"]
            program.stop()
        assert 0 < values["nf_drops"] < len(frames) - (1 << 16)
        outcomes.append(sent(tmp_path, 0))
    assert outcomes[0] == outcomes[1]

"""Frames built by scapy, which computes every length and checksum by itself."""

from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether

PEER_MACS = [bytes([2, 0xEE, 0, 0, 0, port]) for port in range(4)]
STAMP = b"twelve bytes"
SIDES = {4: ("198.18.0.1", "198.19.0.1"), 6: ("2001:2::1", "2001:2:0:8000::1")}


def ether(**fields):
    return Ether(src="02:aa:00:00:00:01", dst="02:aa:00:00:00:02", **fields)


def ip(version=4, src=None, dst=None, ttl=64, **fields):
    if src or dst:
        version = 6 if ":" in (src or dst) else 4
    ends = {"src": src or SIDES[version][0], "dst": dst or SIDES[version][1]}
    return IP(ttl=ttl, **ends, **fields) if version == 4 else IPv6(hlim=ttl, **ends, **fields)


def frame(network=None, transport=None, payload=STAMP + bytes(6)):
    network = ip() if network is None else network
    transport = UDP(sport=1024, dport=9) if transport is None else transport
    return bytes(ether() / network / transport / payload)


def aged(data):
    """One hop later, with the IPv4 checksum computed afresh."""
    if data[12:14] == b"\x86\xdd":
        return data[:21] + bytes([data[21] - 1]) + data[22:]
    end = 14 + 4 * (data[14] & 15)
    header = IP(data[14:end])
    header.ttl -= 1
    del header.chksum
    return data[:14] + bytes(header) + data[end:]


def patched(data, offset, replacement):
    return data[:offset] + replacement + data[offset + len(replacement) :]

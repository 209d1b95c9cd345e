"""The packets and routes with which both routers are checked, and a model of what they must do."""

import ipaddress
import random
from collections import Counter

from scapy.layers.inet import ICMP, IP, TCP, IPOption_NOP
from scapy.layers.inet6 import IPv6ExtHdrHopByHop
from scapy.layers.l2 import ARP, Dot1Q

from tests.nf.frames import PEER_MACS, SIDES, aged, ether, frame, ip, patched


def _with_checksum(checksum):
    """A valid frame whose IPv4 checksum is this, by choice of the identification."""
    start = IP(frame(ip(id=0))[14:]).chksum
    data = frame(ip(id=(start - checksum) % 0xFFFF))
    assert IP(data[14:]).chksum == checksum
    return data


def well_formed():
    return [
        *(frame(ip(version, ttl=ttl)) for version in (4, 6) for ttl in (2, 64, 255)),
        *(frame(ip(version), TCP(), bytes(1400)) for version in (4, 6)),
        *(frame(ip(options=[IPOption_NOP()] * count)) for count in (4, 40)),
        # Where an incremental update of the checksum carries.
        *map(_with_checksum, (0x0000, 0xFEFE, 0xFEFF, 0xFF00, 0xFFFE, 0x00FF)),
        frame(ip(), ICMP()),
        frame(ip(frag=100)),
        frame(ip(6) / IPv6ExtHdrHopByHop()),
        frame(payload=b"") + bytes(18),
        frame(ip(6)) + b"trailer",
    ]


def malformed():
    """Each with the reason for which a router drops it."""
    v4, v6, options = frame(), frame(ip(6)), frame(ip(options=[IPOption_NOP()] * 8))
    return [
        *(("truncated", data[:size]) for data in (v4, v6) for size in (14, 33, len(data) - 1)),
        ("truncated", frame(ip(len=2000))),
        ("truncated", options[:38]),
        ("not_ip", bytes(ether() / ARP(hwsrc=PEER_MACS[0], psrc=SIDES[4][0], pdst=SIDES[4][1]))),
        ("not_ip", bytes(ether() / Dot1Q() / ip())),
        ("bad_header", patched(v4, 14, b"\x55")),
        ("bad_header", patched(v6, 14, b"\x40")),
        ("bad_header", frame(ip(ihl=4))),
        ("bad_header", frame(ip(len=19))),
        *(("bad_checksum", patched(v4, at, bytes([v4[at] ^ 1]))) for at in (15, *range(18, 34))),
        ("bad_checksum", patched(options, 40, b"\x00")),
        *(("ttl_expired", frame(ip(version, ttl=ttl))) for version in (4, 6) for ttl in (0, 1)),
    ]


def mixed():
    """Runs of plain frames with every other kind among them: the frames, survivors and drops."""
    chance = random.Random(1)
    unroutable = ("0.0.0.1", "127.0.0.1", "224.0.0.5", "255.255.255.255", "fe80::1", "ff02::1")
    cases = [(None, data) for data in well_formed()] + malformed()
    cases += [("no_route", frame(ip(dst=address))) for address in unroutable]
    chance.shuffle(cases)
    plain = [(None, frame(ip(id=number))) for number in range(40)]
    cases = [item for case in cases for item in (*plain[: chance.choice((0, 1, 9, 40))], case)]
    survivors = {data: aged(data) for reason, data in set(cases) if reason is None}
    return (
        [data for _, data in cases],
        [survivors[data] for reason, data in cases if reason is None],
        Counter(reason for reason, _ in cases if reason),
    )


class RandomRoutes:
    """Nested prefixes of every length over two ports, and frames to both edges of each."""

    def __init__(self, count, clusters=12, by_version=False):
        chance = random.Random(2)
        self.next_hops = {}
        for kind, bits, top in ((ipaddress.IPv4Network, 32, 4), (ipaddress.IPv6Network, 128, 2)):
            roots = [top << bits - 4 | chance.getrandbits(bits - 4) for _ in range(clusters)]
            for _ in range(count):
                address = chance.choice(roots) ^ chance.getrandbits(chance.randrange(1, bits - 4))
                network = kind((address, chance.randint(6, bits)), strict=False)
                mac = chance.choice([None, bytes([2, 1, 0, 0, 0, chance.randrange(200)])])
                self.next_hops[network] = (chance.randrange(2), mac)
        self.lines = [
            f"{network} {port} {mac.hex(':') if mac else ''}"
            for network, (port, mac) in self.next_hops.items()
        ]
        edges = [(network[0] - 1, network[0], network[-1]) for network in self.next_hops]
        self.addresses = [address for edge in edges for address in edge]
        chance.shuffle(self.addresses)
        if by_version:
            self.addresses.sort(key=lambda address: address.version)
        self.frames = [frame(ip(dst=str(address))) for address in self.addresses]
        self.aged = [aged(data) for data in self.frames]
        self._longest_first = sorted(self.next_hops, key=lambda network: -network.prefixlen)

    def check(self, outcome):
        expected, unrouted = [[], []], 0
        for address, data in zip(self.addresses, self.aged, strict=True):
            network = next((each for each in self._longest_first if address in each), None)
            if network is None:
                unrouted += 1
                continue
            port, mac = self.next_hops[network]
            expected[port].append((mac or PEER_MACS[port]) + outcome.macs[port] + data[12:])
        assert unrouted and all(expected)
        assert outcome.drops == {"no_route": unrouted}
        assert outcome.ports == expected


def from_both_sides():
    """What each of two ports receives, and what the other is to send."""
    others = (("8.8.8.8", "2400:cb00::1"), ("100.64.1.2", "2600::1"))
    sides = [
        [frame(ip(src=ends[side], dst=ends[1 - side])) for ends in SIDES.values()]
        + [frame(ip(dst=address)) for address in others[side]]
        for side in (0, 1)
    ]
    return sides, [[aged(data) for data in frames] for frames in reversed(sides)]

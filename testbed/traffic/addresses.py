"""The user's own addresses, tags and tunnel: their keys, and what the generator is told of them."""

import re
from collections.abc import Mapping
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network, summarize_address_range
from typing import Any

from pollbench.analysis.errors import InputError
from pollbench.analysis.views import Value
from pollbench.testbed.parameters.kinds import Count, Flag, Kind
from pollbench.testbed.parameters.point import Param, Point

Address = IPv4Address | IPv6Address
# By IP version, the networks that direction 0 goes from and to: see dataplane/common/test_flows.h.
SIDES: dict[int, tuple[Address, ...]] = {
    4: (IPv4Address("198.18.0.0"), IPv4Address("198.19.0.0")),
    6: (IPv6Address("2001:2::"), IPv6Address("2001:2:0:8000::")),
}
MAX_FLOWS = 1_000_000
IP_KEYS, MAC_KEYS = ("src_ip", "dst_ip"), ("src_mac", "dst_mac")
_HOSTS_PER_SIDE = 65000
_TAG_BYTES, _VXLAN_BYTES = 4, 50
_MAC = r"(?:[0-9a-f]{2}[:-]){5}[0-9a-f]{2}|(?:[0-9a-f]{4}\.){2}[0-9a-f]{4}"


def _range_text(first: object, last: object, count: int) -> str:
    if not 0 < count <= MAX_FLOWS:
        problem = "runs backwards" if count <= 0 else f"has {count:,} addresses"
        raise InputError(f"{first}-{last} {problem}", f"Give a range of 1 to {MAX_FLOWS:,}.")
    return f"{first}-{last}" if count > 1 else str(first)


class IpRange(Kind):
    def parse(self, text: str) -> Value:
        start, _, end = (part.strip() for part in text.replace("\u2013", "-").partition("-"))
        if end.isdecimal() and "." in start:
            end = f"{start.rpartition('.')[0]}.{end}"
        try:
            if "/" in text:
                network = ip_network(text)
                # Without the network's own address and its broadcast address.
                edge = int(network.num_addresses > 2)
                first, last = network[edge], network[-1 - edge]
            else:
                first, last = ip_address(start), ip_address(end or start)
            if first.version != last.version:
                raise ValueError(f"'{text}' mixes IPv4 and IPv6")
        except ValueError as error:
            raise InputError(str(error), f"Give {self.describe()}.") from None
        return _range_text(first, last, int(last) - int(first) + 1)

    def describe(self) -> str:
        return "an address, a range such as 10.0.0.1-10.0.0.99, or a network such as 10.0.0.0/24"


def _mac_number(text: str) -> int:
    return int(re.sub(r"[:.-]", "", text), 16)


class MacRange(Kind):
    def parse(self, text: str) -> Value:
        if not (found := re.fullmatch(rf"({_MAC})(?:\s*[-\u2013]\s*({_MAC}))?", text.lower())):
            raise InputError(f"'{text}' is not a MAC address", f"Give {self.describe()}.")
        first, last = (_mac_number(end or found[1]) for end in found.groups())
        return _range_text(first.to_bytes(6).hex(":"), last.to_bytes(6).hex(":"), last - first + 1)

    def describe(self) -> str:
        return "an address such as 02:00:00:00:00:01, or two with a - between them"


class Tags(Kind):
    def parse(self, text: str) -> Value:
        if text.lower() == "none":
            return "none"
        tags = [Count(0, 4094).parse(tag) for tag in re.split(r"[.+:/]", text)]
        if len(tags) > 2:
            raise InputError(f"'{text}' has {len(tags)} tags", f"Give {self.describe()}.")
        return "+".join(map(str, tags)) if tags[1:] else tags[0]

    def describe(self) -> str:
        return "none, 0 to 4094, or two such as 100+200 with the outer one first"


class Gateways(Kind):
    def parse(self, text: str) -> Value:
        try:
            found = [ip_address(part.strip()) for part in text.split("+", 1)]
        except ValueError as error:
            raise InputError(str(error), f"Give {self.describe()}.") from None
        return "+".join(map(str, found))

    def describe(self) -> str:
        return "an address, or one for each port as in 198.18.0.254+198.19.0.254"


@lru_cache(maxsize=256)
def span(text: str) -> tuple[str, int]:
    """A parsed range's first address, and how many it has."""
    first, _, last = text.partition("-")
    number = _mac_number if re.fullmatch(_MAC, first) else lambda end: int(ip_address(end))
    return first, number(last or first) - number(first) + 1


def networks(text: str) -> list[str]:
    """The prefixes that cover a parsed range of IP addresses."""
    first, _, last = text.partition("-")
    return list(map(str, summarize_address_range(ip_address(first), ip_address(last or first))))


def most_addresses(point: Point, keys: tuple[str, ...] = IP_KEYS + MAC_KEYS) -> int:
    return max((span(point.text(key))[1] for key in keys if point.get(key)), default=1)


def ip_version(settings: Mapping[str, object]) -> int:
    return 6 if any(":" in str(settings.get(key)) for key in (*IP_KEYS, "gateway")) else 4


def tags(vlan: Value) -> list[int]:
    return [] if vlan in (None, "none") else list(map(int, str(vlan).split("+")))


def added_bytes(vlan: Value, vxlan: Value) -> int:
    return _TAG_BYTES * len(tags(vlan)) + (0 if vxlan is None else _VXLAN_BYTES)


PARAMS = (
    Param("src_ip", IpRange(), None, "the flows' sources; default: in 198.18.0.0/16"),
    Param("dst_ip", IpRange(), None, "the flows' destinations; default: in 198.19.0.0/16"),
    Param("src_mac", MacRange(), None, "the flows' source MAC; default: the generator's own"),
    Param("dst_mac", MacRange(), None, "the flows' destination MAC; default: the DUT's"),
    Param("vlan", Tags(), None, "VLAN tags, which count towards `size`"),
    Param("vxlan", Count(0, 2**24 - 1), None, "sends each frame in a tunnel with this VNI"),
    Param("dut_tunnels", Flag(), None, "the DUT adds a tunnel's headers: look for frames inside"),
    Param("gateway", Gateways(), None, "the DUT's own IP addresses, to learn its MACs from"),
    Param("learning_frames", Count(1, 65536), None, "the most, on each side before each trial"),
)


def fields(point: Point) -> dict[str, Any]:
    """Those of our generator's request. Other generators refuse them by these names."""
    found: dict[str, Any] = {}
    own_ips = any(point.get(key) for key in IP_KEYS)
    for key, side in zip(IP_KEYS, SIDES[point.integer("ip")], strict=True) if own_ips else ():
        found[key], found[f"{key}s"] = str(side + 1), min(point.integer("flows"), _HOSTS_PER_SIDE)
    for key in filter(point.get, IP_KEYS + MAC_KEYS):
        found[key], found[f"{key}s"] = span(point.text(key))
    found = {name: value for name, value in found.items() if value != 1}
    more = {
        "vlan": tags(point.get("vlan")) or None,
        "vxlan": point.get("vxlan"),
        "tunnelled": point.get("dut_tunnels") or None,
        "gateway": point.get("gateway") and point.text("gateway").split("+"),
        "learn": point.get("learning_frames"),
    }
    return found | {name: value for name, value in more.items() if value is not None}


def validate(point: Point) -> None:
    if not any(point.get(param.key) is not None for param in PARAMS):
        return
    for key in filter(point.get, (*IP_KEYS, "gateway")):
        if {6 if ":" in each else 4 for each in point.text(key).split("+")} != {point["ip"]}:
            raise InputError(f"{key}: {point[key]} is not IPv{point['ip']}", "Use one version.")
    if point["pcap"] or point["destinations"] != "flows":
        for key in filter(point.get, IP_KEYS):
            fix = "Leave it out, or use neither a capture nor `destinations`."
            raise InputError(f"{key}: these frames have addresses of their own", fix)
    if (most := most_addresses(point)) > point.integer("flows"):
        cause = f"flows: {point['flows']} would leave some of the {most:,} addresses unused"
        raise InputError(cause, "Leave `flows` out, or raise it.")
    if point["vxlan"] is not None and point["ip"] == 6:
        raise InputError("vxlan: the tunnel carries IPv4 only", "Set ip=4.")
    if point["gateway"] and point["directions"] == 2 and "+" not in point.text("gateway"):
        raise InputError("directions=2 needs a gateway on each side", "Write it as A+B.")

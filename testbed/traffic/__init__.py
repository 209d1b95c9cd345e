"""What a generator is asked to send in one trial, in base units."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from pollbench.analysis import units
from pollbench.analysis.errors import InputError
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.traffic import addresses
from pollbench.testbed.traffic.load_profile import Corners, Profile, read_profile

# Rounding in "14.881Mpps" must not count as asking for more than line rate.
_LINE_RATE_MARGIN = 1.0001
SIDES = addresses.SIDES
# Its header and its FCS.
ETHERNET_BYTES = 18
# Their load changes over the window, and `rate` is its peak.
SHAPED_PATTERNS = ("ramp", "profile")
_RAMP: Corners = ((0, 0), (0.5, 1), (1, 0))


@dataclass(frozen=True)
class Traffic:
    """What a generator is asked to send in one trial."""

    # Over all directions. None saturates.
    rate_pps: float | None
    duration_s: float
    warmup_s: float
    drain_s: float
    sizes: tuple[int, ...]
    ip: int
    protocol: str
    flows: int
    destinations: str
    directions: int
    seed: int
    pattern: str = "constant"
    # (on, off), for the pattern "bursts".
    burst_s: tuple[float, float] | None = None
    # (t_s, pps) corners of a piecewise linear load, for the pattern "profile".
    profile: Corners = ()
    pcap: Path | None = None
    # The share of random payloads that repeat an earlier one. None for payloads of zeroes.
    redundancy: float | None = None
    # Exactly this many frames, in place of a duration.
    count: int | None = None
    # Wait out the whole drain even when every frame is back.
    full_drain: bool = False
    # How much longer than usual the meters may take to stop, with the load still on.
    linger_s: float = 0
    # Where each generator port sends to; empty if the DUT takes any address.
    peer_macs: tuple[str, ...] = ()
    # Further fields of our generator's run request. Other generators refuse them.
    extra: Mapping[str, Any] = field(default_factory=dict)
    # What a frame must pass to count as received, as the key frame_check has it.
    frame_check: str = "whole"

    @property
    def expected_s(self) -> float:
        window_s = self.count / self.rate_pps if self.count and self.rate_pps else self.duration_s
        return self.warmup_s + window_s


def smallest_frame_bytes(ip: int, protocol: str, added_bytes: int = 0) -> int:
    """Ethernet's header and FCS, the IP and transport headers, and the generator's stamp."""
    headers = (40 if ip == 6 else 20) + (20 if protocol == "tcp" else 8)
    return max(units.MIN_FRAME_BYTES, ETHERNET_BYTES + headers + 12 + added_bytes)


def added_bytes(point: Point) -> int:
    """By tags and a tunnel."""
    return addresses.added_bytes(point.get("vlan"), point.get("vxlan"))


def profile_of(point: Point) -> Profile | None:
    if not point.get("load_profile"):
        return None
    column = point.get("load_column")
    return read_profile(Path(point.text("load_profile")), None if column is None else str(column))


def traffic_of(point: Point, lab: Lab, seed: int) -> Traffic:
    rate_pps = point.pps(lab.line_rate_bps)
    if point.text("rate").endswith("%") and rate_pps:
        rate_pps *= point.integer("directions")
    duration_s, pattern = point.seconds("duration"), point.text("pattern")
    profile: Corners = ()
    if pattern in SHAPED_PATTERNS:
        shape = own.corners if (own := profile_of(point)) else _RAMP
        profile = tuple((time * duration_s, load * (rate_pps or 0)) for time, load in shape)
        pattern = "profile"
    bursts = pattern == "bursts"
    return Traffic(
        rate_pps=rate_pps,
        duration_s=duration_s,
        warmup_s=point.seconds("warmup"),
        drain_s=point.seconds("drain"),
        sizes=point.frame_sizes,
        ip=point.integer("ip"),
        protocol=point.text("protocol"),
        flows=point.integer("flows"),
        destinations=point.text("destinations"),
        directions=point.integer("directions"),
        seed=seed,
        pattern=pattern,
        linger_s=point.seconds("corunner_limit") if point.get("corunner_limit") else 0,
        burst_s=(point.seconds("burst_on"), point.seconds("burst_off")) if bursts else None,
        profile=profile,
        pcap=Path(point.text("pcap")) if point["pcap"] else None,
        redundancy=None if point["redundancy"] is None else point.ratio("redundancy"),
        extra=addresses.fields(point),
        frame_check=str(point.get("frame_check") or "whole"),
    )


def _validate_frames(point: Point) -> None:
    if point["ip"] not in (4, 6):
        raise InputError(f"ip: there is no IP version {point['ip']}", "Give 4 or 6.")
    size = min(point.frame_sizes)
    smallest = smallest_frame_bytes(point.integer("ip"), point.text("protocol"), added_bytes(point))
    if point["size"] and size < smallest:
        raise InputError(
            f"size: an IPv{point['ip']} {point.text('protocol').upper()} test frame has at least "
            f"{smallest} bytes, and {point['size']} asks for {size}",
            f"Give {smallest} or more, or use IPv4 and UDP.",
        )
    if point["rate"] == "capture" and point["pattern"] != "pcap":
        raise InputError("rate=capture is for a capture", "Leave `pattern` out, and set pcap=FILE.")
    if point["pattern"] != "pcap":
        return
    if not point["pcap"]:
        raise InputError("pattern=pcap needs a file", "Add --set pcap=FILE.")
    if point.text("rate").endswith(("%", "bps")):
        raise InputError(
            f"rate: {point['rate']} depends on frame sizes, which pattern=pcap takes from the file",
            "Give the rate in pps.",
        )


def check_line_rate(
    lab: Lab, point: Point, frame_bytes: float, traffic: Traffic | None = None
) -> None:
    traffic = traffic or traffic_of(point, lab, seed=0)
    if traffic.rate_pps is None:
        return
    limit_pps = units.line_rate_pps(lab.line_rate_bps, frame_bytes) * traffic.directions
    if traffic.rate_pps > limit_pps * _LINE_RATE_MARGIN:
        size = point["size"] or f"{frame_bytes:.0f}"
        raise InputError(
            f"rate: {point['rate']} is above the line rate of {limit_pps:,.0f} pps at size {size}",
            f"Give at most {'100%' if point['size'] else 'that'}, or max to saturate.",
        )
    if traffic.burst_s:
        peak_pps = traffic.rate_pps * sum(traffic.burst_s) / traffic.burst_s[0]
        if peak_pps > limit_pps * _LINE_RATE_MARGIN:
            raise InputError(
                f"rate: a mean of {point['rate']} takes bursts of {peak_pps:,.0f} pps, which is "
                "above the line rate",
                "Lower the rate or burst_off, or raise burst_on.",
            )


def validate(lab: Lab, point: Point) -> None:
    _validate_frames(point)
    addresses.validate(point)
    if point["pattern"] == "profile" and not point["load_profile"]:
        raise InputError("pattern=profile needs a file", "Add --set load_profile=FILE.")
    traffic = traffic_of(point, lab, seed=0)
    if traffic.rate_pps is None:
        if point["pattern"] not in ("constant", "pcap"):
            raise InputError(f"pattern={point['pattern']} needs a rate", "Give one other than max.")
        return
    check_line_rate(lab, point, fmean(point.frame_sizes), traffic)
    if 0 < traffic.rate_pps * traffic.duration_s < 1:
        raise InputError(
            f"rate: {point['rate']} is less than one frame in {point['duration']}",
            "Raise the rate or the duration, or give rate=0 for no traffic.",
        )

"""What our generator will send of a capture, found out before any traffic."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

from pollbench.analysis.columns import describe, digits
from pollbench.analysis.errors import InputError, LabError
from pollbench.analysis.store.records import Readings
from pollbench.testbed import traffic
from pollbench.testbed.agent import processes
from pollbench.testbed.hosts.host import Host
from pollbench.testbed.hosts.rig import Rig, program
from pollbench.testbed.parameters.kinds import Capture
from pollbench.testbed.parameters.point import Point

_READ_DEADLINE_S = 25
_MOST_MB, _SHORTEST_S = Capture.limit_mb, 0.01


def on_host(host: Host, path: Path) -> str:
    """libpcap reads no compressed file, so the copy is unpacked."""
    return host.upload(path, partial(_unpacked, path))


def _unpacked(path: Path) -> Iterator[bytes]:
    from xopen import xopen

    size_bytes = 0
    try:
        with xopen(path, "rb", threads=0) as file:
            while size_bytes <= _MOST_MB << 20 and (chunk := file.read(1 << 20)):
                size_bytes += len(chunk)
                yield chunk
    except Exception as error:  # each kind of compression has errors of its own
        raise InputError(f"cannot unpack {path}: {error}", "Copy it again.") from None
    if size_bytes > _MOST_MB << 20:
        raise InputError(f"{path} unpacks to over {_MOST_MB} MB", "Cut it with editcap -c.")


@lru_cache(maxsize=16)
def _described(host: Host, name: str, largest_bytes: int) -> dict[str, int]:
    """The program that sends the frames reads the file, so the two cannot disagree."""
    copy = on_host(host, Path(name))
    options = f"--describe-pcap={copy}", f"--max-frame-bytes={largest_bytes}"
    done = host.call(processes.run, [program(host, "generator"), *options], _READ_DEADLINE_S)
    if not done["stdout"]:
        raise LabError(f"{host.name} could not read {name}: {done['stderr']}", "Use a smaller one.")
    reply = json.loads(done["stdout"])
    if done["status"]:
        raise InputError(f"generator: {reply['cause'].replace(copy, name)}", reply["fix"])
    return dict(reply["values"])


def _describe(rig: Rig, point: Point) -> dict[str, int]:
    largest_bytes = point.integer("max_frame_bytes") - traffic.added_bytes(point)
    return _described(rig.generator, point.text("pcap"), largest_bytes)


def _own_pps(found: dict[str, int]) -> float | None:
    return (found["frames"] - 1) * 1e9 / found["span_ns"] if found["span_ns"] else None


def timed(rig: Rig, point: Point, plain: traffic.Traffic) -> traffic.Traffic:
    """With the rate and the length that rate=capture stands for."""
    if point["rate"] != "capture":
        return plain
    if not (own_pps := _own_pps(found := _describe(rig, point))):
        raise InputError(f"all frames of {point['pcap']} have one time", "Give a rate in pps.")
    rate_pps = own_pps * point.number("speed")
    if point["loop"]:
        return replace(plain, rate_pps=rate_pps)
    if (duration_s := found["frames"] / rate_pps) < _SHORTEST_S:
        cause = (
            f"one pass of {point['pcap']} takes {duration_s:.2g} s, which is too short to measure"
        )
        raise InputError(cause, "Loop it, or lower `speed`.")
    return replace(plain, rate_pps=rate_pps, duration_s=duration_s, warmup_s=0)


def columns(rig: Rig, point: Point) -> Readings:
    """What the capture itself is like, however it is played."""
    readings = Readings()
    if point["pcap"]:
        found = _describe(rig, point)
        readings.values |= {"capture_frames": found["frames"], "capture_flows": found["flows"]}
        readings.values["capture_mean_bytes"] = found["bytes"] / found["frames"]
        readings.set("capture_pps", _own_pps(found), "all its frames have one time")
    return readings


def caveats(rig: Rig, point: Point) -> list[str]:
    """Also refuses a rate that the link cannot carry in frames of the capture's sizes."""
    if not point["pcap"]:
        return []
    found, name = _describe(rig, point), Path(point.text("pcap")).name
    mean_bytes, own_pps = found["bytes"] / found["frames"], _own_pps(found)
    sent = timed(rig, point, traffic.traffic_of(point, rig.lab, seed=0))
    traffic.check_line_rate(rig.lab, point, mean_bytes + traffic.added_bytes(point), sent)
    fates = {
        f"are left out, being larger than {point['max_frame_bytes']} bytes (up to "
        f"{found['largest_bytes']:,}). Raise max_frame_bytes, or capture again with GRO and TSO "
        "off": found["oversize"],
        "are left out, being neither UDP nor TCP, or later fragments": found["skipped"]
        - found["oversize"],
        "were captured only in part, and are filled up with zeroes": found["truncated"],
    }
    whole = f"{found['frames'] + found['skipped']:,} frames of {name}"
    pace = (
        f"a rate of {describe('rate_pps').text(own_pps)} over {digits(found['span_ns'] / 1e9)} s"
        if own_pps
        else "no timing"
    )
    return [
        *(f"{count:,} of the {whole} {fate}." for fate, count in fates.items() if count),
        f"The capture {name} itself has {pace}, sizes of {found['least_bytes']} to "
        f"{found['most_bytes']} bytes (mean {mean_bytes:.0f}) and {found['flows']:,} flows.",
    ]

"""What our generator will send of a capture, found out before any traffic."""

import json
from pathlib import Path

from pollbench.analysis.errors import InputError, LabError
from pollbench.testbed import traffic
from pollbench.testbed.agent import processes
from pollbench.testbed.hosts.rig import Rig, program
from pollbench.testbed.parameters.point import Point

_READ_DEADLINE_S = 25


def _describe(rig: Rig, point: Point) -> dict[str, int]:
    """The program that sends the frames reads the file, so the two cannot disagree."""
    host, name = rig.generator, point.text("pcap")
    copy = host.upload(Path(name))
    options = f"--describe-pcap={copy}", f"--max-frame-bytes={point['max_frame_bytes']}"
    done = host.call(processes.run, [program(host, "generator"), *options], _READ_DEADLINE_S)
    if not done["stdout"]:
        raise LabError(f"{host.name} could not read {name}: {done['stderr']}", "Use a smaller one.")
    reply = json.loads(done["stdout"])
    if done["status"]:
        raise InputError(f"generator: {reply['cause'].replace(copy, name)}", reply["fix"])
    return dict(reply["values"])


def caveats(rig: Rig, point: Point) -> list[str]:
    """Also refuses a rate that the link cannot carry in frames of the capture's sizes."""
    if not point["pcap"]:
        return []
    found = _describe(rig, point)
    traffic.check_line_rate(rig.lab, point, found["bytes"] / found["frames"])
    fates = {
        f"are left out, being larger than {point['max_frame_bytes']} bytes (up to "
        f"{found['largest_bytes']:,}). Raise max_frame_bytes, or capture again with GRO and TSO "
        "off": found["oversize"],
        "are left out, being neither UDP nor TCP, or later fragments": found["skipped"]
        - found["oversize"],
        "were captured only in part, and are filled up with zeroes": found["truncated"],
    }
    whole = f"{found['frames'] + found['skipped']:,} frames of {Path(point.text('pcap')).name}"
    return [f"{count:,} of the {whole} {fate}." for fate, count in fates.items() if count]

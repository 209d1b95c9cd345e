"""The keys of the ports, queues and cores, which every DUT has."""

from dataclasses import replace

from pollbench.testbed.parameters import c_parts
from pollbench.testbed.parameters.choosing import Parts
from pollbench.testbed.parameters.kinds import Count
from pollbench.testbed.parameters.point import Param, Point
from pollbench.testbed.traffic import added_bytes

STANDARD_FRAME_BYTES = 1518
_DECLARED = c_parts.group("forwarder", "link")


def chains(point: Point, key: str = "nf") -> list[list[str]]:
    """The functions that the key lists for each queue, or for all."""
    kind = point.params[key].kind
    return kind.chains(point[key]) if point[key] and isinstance(kind, Parts) else [[]]


PARAMS = (
    Param("ports", Count(1, 4), None, "default: the lab's, else one per direction", "link"),
    replace(_DECLARED["queues"], default=lambda point: len(chains(point))),
    # That of most NICs' drivers. Each virtual link has its own.
    replace(_DECLARED["ring_size"], default=1024),
    replace(
        _DECLARED["max_frame_bytes"],
        default=lambda point: max(
            STANDARD_FRAME_BYTES + (added_bytes(point) if point["pcap"] else 0), *point.frame_sizes
        ),
    ),
    Param("cores", Count(1, 256), None, "most CPUs that the DUT's threads spread over", "dut"),
)

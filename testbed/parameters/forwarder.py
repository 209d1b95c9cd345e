"""The keys of ports, queues, cores and buffer pools."""

from pollbench.testbed.parameters.kinds import Choice, Count
from pollbench.testbed.parameters.point import Param, Point


def _default_ring_size(point: Point) -> int:
    # On a virtual link a ring must ride out the stalls of a machine that isolates no core.
    return {"memif": 16384, "vhost": 4096}.get(str(point["link"]), 1024)


PARAMS = (
    Param("ports", Count(1, 4), None, "default: the lab's, else one per direction", "link"),
    Param("queues", Count(1, 16), 1, "Rx queues per port", "link"),
    Param("ring_size", Count(64, 16384), _default_ring_size, "slots in each Rx ring", "link"),
    Param("cores", Count(1, 256), None, "most CPUs that the DUT's threads spread over", "dut"),
    Param(
        "mempool",
        Choice("ring", "stack"),
        "ring",
        "the pool of packet buffers",
        "dataplane",
        {"dut": ("dataplane",)},
    ),
)

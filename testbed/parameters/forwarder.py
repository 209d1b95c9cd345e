"""The keys of ports, queues, cores and buffer pools."""

from dataclasses import dataclass

from pollbench.analysis import units
from pollbench.analysis.views import Value
from pollbench.testbed.parameters.functions import Chains
from pollbench.testbed.parameters.kinds import Choice, Count, Flag, Kind
from pollbench.testbed.parameters.point import Param, Point

STANDARD_FRAME_BYTES = 1518
_OURS: dict[str, tuple[Value, ...]] = {"dut": ("dataplane",)}
_PIPELINE: dict[str, tuple[Value, ...]] = {"pipeline": (True,)}


@dataclass(frozen=True)
class PerQueue(Kind):
    """One value for all queues, or one for each with / between them."""

    each: Kind

    def parse(self, text: str) -> Value:
        return "/".join(str(self.each.parse(item.strip())) for item in text.split("/"))

    def describe(self) -> str:
        return f"{self.each.describe()}; a/b gives each queue its own"

    def option(self, name: str, value: Value) -> str:
        return super().option(name, str(value).replace("/", ","))


def _default_ports(point: Point) -> int | None:
    return 1 if point["dut"] == "socket" else None


def _default_queues(point: Point) -> int:
    return str(point["nf"]).count("/") + 1


def _default_ring_size(point: Point) -> int:
    if point["link"] == "veth":
        # The kernel's own veth ring is fixed.
        return 256 if point["dut"] in ("socket", "xdp") else 2048
    # In shared memory a ring must ride out the stalls of a machine that isolates no core, and
    # `auto` sleeps no longer than its ring would last at line rate.
    return 16384 if point["link"] in ("memif", "vhost") else 1024


def _default_max_frame_bytes(point: Point) -> int:
    return max(STANDARD_FRAME_BYTES, *point.frame_sizes)


PARAMS = (
    Param(
        "ports", Count(1, 4), _default_ports, "default: the lab's, else one per direction", "link"
    ),
    Param("queues", Count(1, 16), _default_queues, "Rx queues per port", "link"),
    Param("ring_size", Count(64, 16384), _default_ring_size, "slots in each Rx ring", "link"),
    Param(
        "max_frame_bytes",
        Count(STANDARD_FRAME_BYTES, units.MAX_FRAME_BYTES),
        _default_max_frame_bytes,
        "the largest frame that the ports are set up for; default: that of `size`",
        "link",
    ),
    Param("cores", Count(1, 256), None, "most CPUs that the DUT's threads spread over", "dut"),
    Param(
        "split_ports",
        Flag(),
        None,
        "give each port its own thread, in place of one thread for a queue of every port",
        "dataplane",
        {**_OURS, "link": ("cable",)},
    ),
    Param("mempool", Choice("ring", "stack"), "ring", "the pool of buffers", "dataplane", _OURS),
    Param(
        "mbufs",
        Count(512, 1 << 22),
        None,
        "buffers in each Rx queue's pool; default: as many as can be in flight",
        "dut",
        _OURS,
    ),
    Param(
        "footprint",
        Flag(),
        None,
        "count the distinct buffers and bytes that frames arrive in, at some cost per packet",
        "dataplane",
        _OURS,
    ),
    Param(
        "pipeline",
        Flag(),
        None,
        "receive on one thread, and finish and send on its sibling hyper-thread",
        "dataplane",
        _OURS,
    ),
    Param("finish_nf", Chains(), "aes", "the second stage's work", "dataplane", _PIPELINE),
    Param(
        "pipeline_ring_size",
        Count(256, 1 << 20),
        1024,
        "packets that can wait between the stages",
        "dataplane",
        _PIPELINE,
    ),
    Param(
        "throttle_pps",
        PerQueue(Count(0, 10**9)),
        None,
        "packets per second that a chain is held to; 0 is no limit",
        "dataplane",
        _OURS,
    ),
    Param(
        "chain_cpus",
        PerQueue(Count(0, 4095)),
        None,
        "which of the DUT's CPUs each chain runs on; default: the first ones",
        "dut",
        _OURS,
    ),
    Param(
        "state_node",
        PerQueue(Count(0, 63)),
        None,
        "NUMA node of a chain's tables; default: that of its thread",
        "dataplane",
        _OURS,
    ),
)

"""The keys of the wait policies and Tx batchers."""

from pollbench.testbed.parameters.kinds import Choice, Count, Time
from pollbench.testbed.parameters.point import Param

_METRONOME = {"policy": ("metronome",)}

PARAMS = (
    Param(
        "policy",
        Choice("busy", "metronome"),
        "busy",
        "how the DUT waits for packets",
        "pace",
        {"dut": ("dataplane", "testpmd", "command")},
    ),
    Param(
        "threads",
        Count(1, 32),
        3,
        "Metronome's M; they may outnumber the CPUs",
        "dut",
        {"dut": ("dataplane",), **_METRONOME},
    ),
    Param(
        "vacation",
        Time("1us", "100ms"),
        None,
        "target time that a queue is left alone; default: 10us, or more where sleeps are costly",
        "pace",
        _METRONOME,
    ),
    Param("long_timeout", Time("1us", "1s"), None, "a backup thread's sleep", "pace", _METRONOME),
    Param(
        "timeouts",
        Choice("adaptive", "equal", "fixed"),
        "adaptive",
        "the rule for the two timeouts",
        "pace",
        _METRONOME,
    ),
    Param(
        "sleep",
        Choice("nanosleep-precise", "nanosleep", "hr_sleep"),
        "nanosleep-precise",
        "the sleep service",
        "pace",
        _METRONOME,
    ),
    Param(
        "tx_batch",
        Count(1, 256, ("direct", "adaptive")),
        "direct",
        "packets gathered before they are sent",
        "dataplane",
        {"dut": ("dataplane",)},
    ),
)

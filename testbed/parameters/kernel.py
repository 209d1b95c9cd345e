"""The keys of dut=socket."""

from pollbench.testbed.kernel.places import PLACES
from pollbench.testbed.kernel.receive_paths import PATHS
from pollbench.testbed.parameters.kinds import Choice, Flag, Time
from pollbench.testbed.parameters.point import Param

_SOCKET = {"dut": ("socket",)}
_EE_KBP = {"receive_path": ("ee-kbp",)}

PARAMS = (
    Param("receive_path", Choice(*PATHS), "napi", "how the kernel receives", "dut", _SOCKET),
    Param("place", Choice(*PLACES), "host", "where the echo program runs", "dut", _SOCKET),
    Param(
        "busy_poll",
        Time("1us", "1s"),
        "1ms",
        "how long the socket polls before it blocks",
        "dut",
        {"receive_path": ("busy-poll-socket",)},
    ),
    Param(
        "frequency_control",
        Flag(),
        False,
        "the lowest CPU frequency while EE-KBP sleeps, the highest while it polls",
        "dut",
        _EE_KBP,
    ),
    Param(
        "linger",
        Time("0s", "100ms"),
        "0s",
        "how long EE-KBP keeps polling after a packet, while interrupts come that often",
        "dut",
        _EE_KBP,
    ),
)

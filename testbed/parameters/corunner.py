"""The keys of a program that shares the DUT's CPUs."""

from pollbench.analysis.views import Value
from pollbench.testbed.corunners.programs import PROGRAMS
from pollbench.testbed.parameters.kinds import Choice, CommandLine, Count, Time
from pollbench.testbed.parameters.point import Param, Point

# About twice what a fast core does, so that the work outlasts the window.
_STRESS_OPS_PER_S = 2000
_ANY: dict[str, tuple[Value, ...]] = {"corunner": tuple(PROGRAMS)}


def _default_ops(point: Point) -> int:
    return round(_STRESS_OPS_PER_S * (point.seconds("warmup") + point.seconds("duration")))


PARAMS = (
    Param("corunner", Choice("none", *PROGRAMS), None, "a program that shares the DUT's CPUs"),
    Param(
        "corunner_command",
        CommandLine(),
        None,
        "a fixed amount of work, which must outlast the window",
        when={"corunner": ("command",)},
    ),
    Param(
        "corunner_ops",
        Count(1, 10**9),
        _default_ops,
        f"matrix products per CPU; default: {_STRESS_OPS_PER_S} per second of warm-up and window",
        when={"corunner": ("stress-ng",)},
    ),
    Param("corunner_cores", Count(1, 256), 1, "how many of the DUT's CPUs it shares", when=_ANY),
    Param("corunner_nice", Count(0, 19), None, "its nice level, or its guest's", when=_ANY),
    Param("corunner_place", Choice("host", "guest"), "host", "where it runs", when=_ANY),
    Param(
        "corunner_limit",
        Time("10ms", "12h"),
        None,
        "how long the load stays on after the window for it to finish, so that it is timed",
        when=_ANY,
    ),
)

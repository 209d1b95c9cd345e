"""The keys of a program that shares the DUT's CPUs."""

from pollbench.testbed.corunners.programs import PROGRAMS
from pollbench.testbed.parameters.kinds import Choice, Count, Time
from pollbench.testbed.parameters.point import Param

_NONE = {"corunner": (None, "none")}
PARAMS = (
    Param("corunner", PROGRAMS.choice("probes", "", "none"), None, "a program on the DUT's CPUs"),
    Param("corunner_cores", Count(1, 256), 1, "how many of the DUT's CPUs it shares", unless=_NONE),
    Param("corunner_nice", Count(0, 19), None, "its nice level, or its guest's", unless=_NONE),
    Param("corunner_place", Choice("host", "guest"), "host", "where it runs", unless=_NONE),
    Param(
        "corunner_limit",
        Time("10ms", "12h"),
        None,
        "how long the load stays on after the window for it to finish, so that it is timed",
        unless=_NONE,
    ),
)

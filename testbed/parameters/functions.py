"""The keys of the network functions."""

from pollbench.testbed.parameters.kinds import Choice, Count, File
from pollbench.testbed.parameters.point import Param

_ROUTER = {"nf": ("l3",)}

PARAMS = (
    Param("nf", Choice("l2", "l3"), "l3", "work per packet", "dataplane", {"dut": ("dataplane",)}),
    Param("routes_file", File(), None, "routes to load", "dataplane", _ROUTER),
    Param(
        "routes",
        Count(2, 1_000_000),
        16,
        "routes to generate",
        "dataplane",
        {**_ROUTER, "routes_file": (None,)},
    ),
)

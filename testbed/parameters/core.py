"""The keys that choose the parts, and those of the run itself."""

from pollbench.testbed.duts.table import DUTS
from pollbench.testbed.generators.table import GENERATORS
from pollbench.testbed.links.table import LINKS
from pollbench.testbed.parameters.kinds import Choice, CommandLine, Count, Kind
from pollbench.testbed.parameters.point import Param

PARAMS = (
    Param("dut", Choice(*DUTS), "dataplane", "the device under test", "dut"),
    Param(
        "dut_command",
        CommandLine(),
        None,
        "a DPDK program to test; {eal} becomes the EAL arguments for the lab's ports and cores",
        "dut",
        {"dut": ("command",)},
    ),
    Param(
        "build",
        Kind(),
        None,
        "install prefix, on the DUT, of another build of the dataplane",
        "dut",
        {"dut": ("dataplane",)},
    ),
    Param("generator", Choice(*GENERATORS), "pollbench", "the traffic generator", "link"),
    Param("link", Choice(*LINKS), None, "default: the fastest that suits every point", "link"),
    Param("repeats", Count(1, 1000), 5, "trials per point, interleaved", "run"),
    Param("retries", Count(0, 100), 2, "further attempts after an invalid trial", "run"),
    Param("seed", Count(0, 2**31), 1, "seeds the order of trials and the traffic", "run"),
)

"""The CPU time that the instruments take, from the start of a window to its end."""

import os
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from tests.probes import bmcs, trees
from tests.waiting import descendants

from benchmarks import Figure
from pollbench.analysis.statistics.stats import mean_interval
from pollbench.testbed.agent import server
from pollbench.testbed.agent.meters.base import Site
from pollbench.testbed.agent.meters.window import Window

WINDOWS = 8
TARGET_PERCENT = 1
_TWO_SOCKETS = {
    f"intel-rapl:{socket}{child}": name
    for socket in (0, 1)
    for child, name in (("", f"package-{socket}"), (":0", "dram"))
}


def _used_s(helpers: list[int]) -> float:
    ran_ns = (int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) for pid in helpers)
    return time.process_time() + sum(ran_ns) / 1e9


def _cost(name: str, site: Site, window_s: float, must_read: str) -> Figure:
    window, shares = Window(site), []
    helpers = [pid for pid, line in descendants(os.getpid()).items() if "ipmitool" in line]
    for _ in range(WINDOWS):
        window.prepare(sorted(os.sched_getaffinity(0))[:8], os.getpgid(0))
        before_s = _used_s(helpers)
        window.mark()
        time.sleep(window_s)
        window.stop()
        shares.append((_used_s(helpers) - before_s) / window_s * 100)
        report = window.read()
        assert must_read in report["values"], report["absent"]
    found = mean_interval(shares)
    assert found
    text = f"{found.mean:.2f} % of a core ({found.low:.2f} to {found.high:.2f}, n={found.n})"
    return Figure(name, text, f"under {TARGET_PERCENT} %", found.below(TARGET_PERCENT))


def measure(folder: Path) -> Iterator[Figure]:
    folder = folder.absolute()
    sysfs = trees.power_management(folder / "sys", os.sched_getaffinity(0))
    trees.powercap(sysfs, _TWO_SOCKETS)
    with bmcs.simulator(folder / "bmc") as bmc, closing(server.at_exit):
        yield _cost("sampling this host's instruments, 1 s windows", Site(), 1, "busy_cores")
        name = "with ipmitool over LAN, and files for RAPL and cpufreq, 3 s windows"
        yield _cost(name, Site(str(sysfs), bmc=bmc), 3, "system_watts")

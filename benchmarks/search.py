"""How well the throughput search finds what is known to be there."""

from collections.abc import Iterator
from pathlib import Path

from tests.faulty_dut import build_faulty_dut
from tests.rfc2544.test_search import CAPACITIES_PPS, share_of_bisections_time

import pollbench
from benchmarks import Figure

_POLICER_PPS = 100_000
_SEARCHES = 3


def _policer_errors(folder: Path) -> list[float]:
    # The bucket alone lets a trial, with its warm-up, exceed the policer's rate by 0.9 %.
    options = f"--police-pps={_POLICER_PPS} --police-burst={_POLICER_PPS // 50}"
    found = pollbench.run(
        "rfc2544-throughput",
        out=folder / "policer",
        dut="command",
        dut_command=f"{build_faulty_dut(folder.resolve())} {{eal}} -- {options}",
        size=64,
        rate="1Mpps",
        duration="2s",
        loss="0%",
        width="0.5%",
        repeats=_SEARCHES,
    )
    return sorted(found.results["throughput_pps"] / _POLICER_PPS - 1)


def measure(folder: Path) -> Iterator[Figure]:
    errors = _policer_errors(folder)
    yield Figure(
        f"The search's error against a real policer at {_POLICER_PPS // 1000} kpps",
        f"{errors[0]:+.2%} to {errors[-1]:+.2%}, n={len(errors)}",
        "within 2 %",
        max(map(abs, errors)) <= 0.02,
    )
    shares = sorted(map(share_of_bisections_time, CAPACITIES_PPS))
    yield Figure(
        "MLRsearch's trial time over bisection's, on simulated hard limits",
        f"{shares[0]:.2f} to {shares[-1]:.2f}, n={len(shares)}",
        "at most a third",
        shares[-1] <= 1 / 3,
    )

"""How often, and how soon, `versus` finds a small planted regression."""

import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from statistics import median

import pollbench
from benchmarks import Figure
from benchmarks._shares import change, share_figure
from pollbench.analysis.views import Row
from pollbench.scenarios.versus import Versus

CALLS, WITHIN_S = 10, 60
Keys = Mapping[str, object]
# A router with some more work for each packet, which can be dosed finely.
_ROUTER: Keys = {"link": "replay", "nf": "l3+synthetic", "synthetic_reads": 0}
_ROUTER_OPS, _SLOWDOWN = 100, 0.02
_LIVE: Keys = {"policy": "metronome", "rate": "500kpps", "vacation": "100us"}


def _call(out: Path, metric: str, both: Keys, new: Keys) -> tuple[Row, float]:
    began_s = time.monotonic()
    rows = pollbench.run(Versus(new=new), out=out, **both).findings.results  # type: ignore[arg-type]
    return next(row for row in rows if row["metric"] == metric), time.monotonic() - began_s


def _number(row: Row, column: str) -> float:
    return float(str(row[column]))


def _calls(folder: Path, name: str, metric: str, both: Keys, new: Keys) -> Iterator[Figure]:
    calls = [_call(folder / str(n), metric, {**both, "seed": 100 * n}, new) for n in range(CALLS)]
    hits = sum(row["verdict"] == "regressed" and took_s <= WITHIN_S for row, took_s in calls)
    real = change([_number(row, "ratio") for row, _ in calls])
    yield share_figure(f"{name} (it was {real}): found within {WITHIN_S} s", hits, CALLS, least=0.9)
    times_s = [took_s for _, took_s in calls]
    yield Figure(
        "Time to the verdict", f"median {median(times_s):.0f} s, most {max(times_s):.0f} s"
    )
    if both.get("link") == "replay":
        near = sum(abs(_number(row, "twin_ratio") - 1) <= 0.01 for row, _ in calls)
        yield share_figure("The twin lies within 1 %", near, CALLS, least=0.9)


def _slower_router(folder: Path, both: Keys) -> Keys:
    """Doses the work by what twice as much of it costs."""
    row, _ = _call(folder, "rx_pps", both, {"synthetic_ops": 2 * _ROUTER_OPS})
    cost_of_doubling = 1 / _number(row, "ratio") - 1
    return {"synthetic_ops": round(_ROUTER_OPS * (1 + _SLOWDOWN / cost_of_doubling))}


def measure(folder: Path) -> Iterator[Figure]:
    # The time limit leaves room for connecting to the hosts.
    limit: Keys = {"time_limit": f"{WITHIN_S - 4}s"}
    router = {**_ROUTER, **limit, "synthetic_ops": _ROUTER_OPS, "thresholds": "rx_pps=1%"}
    slower = _slower_router(folder / "dose", router)
    yield from _calls(folder / "replay", "2 % less speed on `replay`", "rx_pps", router, slower)
    for metric, what, vacation in (
        ("cpu_cores", "CPU", "85us"),
        ("latency_p50_us", "median latency", "109us"),
    ):
        both = {**_LIVE, **limit, "thresholds": f"{metric}=5%"}
        name = f"10 % more {what} with live traffic"
        yield from _calls(folder / metric, name, metric, both, {"vacation": vacation})

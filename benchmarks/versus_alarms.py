"""How often `versus` calls a regression between a set-up and itself.

The calls are short, so that a hundred fit into half an hour. Each still looks several times.
"""

import itertools
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pollbench
from benchmarks import Figure
from benchmarks._shares import share_figure
from pollbench.scenarios.versus import Versus

CALLS = 100
_SHORT = {"duration": "100ms", "warmup": "20ms", "repeats": 3, "time_limit": "11s"}
_SET_UPS: dict[str, dict[str, object]] = {
    "replay": {"link": "replay", "thresholds": "rx_pps=1%"},
    "busy": {"policy": "busy", "rate": "500kpps"},
    "metronome": {"policy": "metronome", "rate": "500kpps"},
    "auto": {"policy": "auto", "rate": "500kpps"},
}


def measure(folder: Path) -> Iterator[Figure]:
    alarms = Counter(dict.fromkeys(_SET_UPS, 0))
    for call, name in zip(range(CALLS), itertools.cycle(_SET_UPS), strict=False):
        keys = {**_SHORT, **_SET_UPS[name], "seed": 100 * call}
        result = pollbench.run(Versus, out=folder / f"{call}-{name}", **keys)  # type: ignore[arg-type]
        alarms[name] += any(row["verdict"] == "regressed" for row in result.findings.results)
    each = ", ".join(f"{name} {count}" for name, count in alarms.items())
    yield share_figure(f"Calls with a false regression ({each})", alarms.total(), CALLS, most=0.05)

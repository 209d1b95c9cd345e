"""Gives a study's extra time to the points whose claims are still open."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from pollbench.analysis.findings.claims import PaperClaim, open_points
from pollbench.analysis.findings.evidence import LOOKS, Evidence
from pollbench.analysis.statistics.points import Repeats
from pollbench.analysis.store.records import Findings
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.trials.runner import Further

if TYPE_CHECKING:
    from pollbench.testbed.trials.runner import Run

# From one look to the next, the repeats grow by this factor.
_GROWTH = 3


def _is_among(wanted: Sequence[Repeats], point: Point) -> bool:
    return any(
        all(each.parameters.get(key, value) == value for key, value in point.items())
        for each in wanted
    )


def _open_by_experiment(run: "Run", claims: Sequence[PaperClaim]) -> dict[str, list[Repeats]]:
    result = run.so_far()
    result.findings = Findings(results=run.results)
    evidence = Evidence(result)
    found: dict[str, list[Repeats]] = {}
    for point in (point for claim in claims for point in open_points(claim, evidence)):
        found.setdefault(str(point.parameters["experiment"]), []).append(point)
    return found


def settle(
    run: "Run",
    claims: Sequence[PaperClaim],
    repeats: Mapping[str, int],
    extra_s: float,
    measure: Callable[[str, Further], None],
) -> None:
    """`repeats` has those of each experiment's first round.

    The looks are planned, in number and in size, so that the intervals can allow for them.
    """
    ends_s = time.monotonic() + extra_s
    for look in range(1, LOOKS):
        wanted = _open_by_experiment(run, claims)
        # What the small ones leave of their shares goes to the large ones.
        names = sorted(wanted, key=lambda name: len(wanted[name]))
        for place, name in enumerate(names):
            if (left_s := ends_s - time.monotonic()) <= 0:
                return
            done = repeats[name] * _GROWTH ** (look - 1)
            share_s = left_s / (len(names) - place)
            chosen = partial(_is_among, wanted[name])
            measure(name, Further(range(done, done * _GROWTH), chosen, share_s))

"""How many claims a quick run of `papers` settles, how long it takes, and whether runs agree."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import pollbench
from benchmarks import Figure
from pollbench.analysis.report import write_report
from pollbench.analysis.store.records import Claim
from pollbench.scenarios.framework.execution import UnmeasuredError

RUNS = 5


def _run(folder: Path, seed: int) -> tuple[list[Claim], float]:
    began_s = time.monotonic()
    try:
        result = pollbench.run("papers", out=folder, seed=seed)
    except UnmeasuredError as error:
        result = error.result
    write_report([result])
    return result.findings.claims, (time.monotonic() - began_s) / 60


def figures(runs: Sequence[Sequence[Claim]], minutes: Sequence[float]) -> Iterator[Figure]:
    times = ", ".join(f"{each:.1f}" for each in minutes)
    yield Figure("Minutes, with the report", times, "at most 20", max(minutes) <= 20)
    opened = [sum(claim.verdict == "inconclusive" for claim in run) for run in runs]
    yield Figure("Inconclusive claims", ", ".join(map(str, opened)), "at most 3", max(opened) <= 3)
    by_claim = [Counter(claim.verdict for claim in same) for same in zip(*runs, strict=True)]
    torn = sum({"holds", "fails"} <= counts.keys() for counts in by_claim)
    yield Figure("Claims that both hold and fail", str(torn), "none", not torn)
    # Those that the lab can never measure agree for nothing.
    measurable = [counts for counts in by_claim if counts.keys() != {"not-measurable"}]
    agreeing, total = (
        sum(max(counts.values()) for counts in measurable),
        len(runs) * len(measurable),
    )
    name = "Verdicts that are their claim's most common, over the measurable claims"
    yield Figure(name, f"{agreeing} of {total}", "at least 9 in 10", agreeing >= 0.9 * total)


def measure(folder: Path) -> Iterator[Figure]:
    runs, minutes = zip(*(_run(folder / str(n), 1000 * n + 1) for n in range(RUNS)), strict=True)
    yield from figures(runs, minutes)

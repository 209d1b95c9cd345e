"""Learns from earlier runs how far two runs of one set-up differ by chance."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

from pollbench.analysis.columns import describe
from pollbench.analysis.compare.pairing import Pair, pair_runs
from pollbench.analysis.compare.rules import Allowance
from pollbench.analysis.errors import InputError
from pollbench.analysis.result import Result
from pollbench.analysis.statistics.points import Repeats
from pollbench.analysis.statistics.stats import t_factor
from pollbench.analysis.store.records import MANIFEST_FILE

# With fewer runs than this to spare, the allowance would be too uncertain to be of use.
FEWEST_DEGREES_OF_FREEDOM = 3
# A level that fewer runs keep to is noise. jumpavg alone would give each of a few noisy runs its
# own level, and leave no noise to learn from.
_LASTING_RUNS = 3


def open_history(folders: Iterable[Path]) -> list[Result]:
    """Each folder is a result, or holds results."""
    results = []
    for folder in folders:
        inside = (
            [] if (folder / MANIFEST_FILE).exists() else sorted(folder.glob(f"*/{MANIFEST_FILE}"))
        )
        results += [Result(path.parent) for path in inside] or [Result(folder)]
    return results


def _levels(values: Sequence[float]) -> list[list[float]]:
    """The values split at their change points, as FD.io CSIT's trending splits them."""
    from jumpavg import classify

    if min(values) < 0 or min(values) == max(values):
        return [list(values)]
    levels: list[list[float]] = []
    for group in classify(values):
        if levels and min(len(levels[-1]), len(group)) < _LASTING_RUNS:
            levels[-1] += group.run_list
        else:
            levels.append(list(group.run_list))
    return levels


@dataclass
class History:
    """BASE and the runs before it, oldest first, each with its points by BASE's parameters."""

    runs: list[tuple[Result, dict[str, Repeats]]]
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls, base: Result, new: Result, earlier: Sequence[Result], ignore: Sequence[str]
    ) -> "History":
        history = cls([])
        by_folder = {result.folder.resolve(): result for result in (*earlier, base)}
        if new.folder.resolve() != base.folder.resolve():
            by_folder.pop(new.folder.resolve(), None)
        for result in sorted(by_folder.values(), key=lambda result: result.manifest.created_at):
            try:
                pairs = pair_runs(base, result, ignore).pairs
            except InputError as error:
                history.notes.append(f"{result.folder} is left out of the history: {error.cause}.")
                continue
            points = {_identity(pair.base): pair.new for pair in pairs if pair.base and pair.new}
            history.runs.append((result, points))
        return history

    def allowance(self, pair: Pair, metric: str, confidence: float) -> Allowance | None:
        """None if too few runs have this point."""
        assert pair.base
        found = [
            (result, figure.value)
            for result, points in self.runs
            if (point := points.get(_identity(pair.base))) and (figure := point.figure(metric))
        ]
        levels = _levels([value for _, value in found])
        if len(levels) > 1:
            before, after = (describe(metric).text(fmean(level)) for level in levels[-2:])
            self.notes.append(
                f"In the history, {metric} at {pair.label} went from {before} to {after} with "
                f"{found[-len(levels[-1])][0].folder}."
            )
        freedom = len(found) - len(levels)
        if freedom < FEWEST_DEGREES_OF_FREEDOM:
            return None
        relative = metric != "loss_ratio" and min(value for _, value in found) > 0
        if relative:
            levels = [list(map(math.log, level)) for level in levels]
        squares = sum((value - fmean(level)) ** 2 for level in levels for value in level)
        # Two runs each stray from the level.
        reach = t_factor(freedom, confidence) * math.sqrt(2 * squares / freedom)
        return Allowance(math.expm1(min(reach, 100))) if relative else Allowance(0, reach)


def _identity(point: Repeats) -> str:
    return str(sorted((k, v) for k, v in point.parameters.items() if v is not None))

"""Sets points against the baseline that differs from them only in given keys."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pollbench.analysis.columns import describe, digits, outward
from pollbench.analysis.statistics.points import Repeats
from pollbench.analysis.statistics.stats import Estimate


@dataclass(frozen=True)
class Contrast:
    """One column of a point over the same of its baseline, paired by repeat."""

    point: Repeats
    base: Repeats
    column: str
    ratio: Estimate

    @property
    def limited(self) -> bool:
        """Whether either side is only a lower bound, so that the ratio is not the DUT's."""
        return any(side.limit(self.column) for side in (self.point, self.base))

    def percent(self) -> str:
        """As in "12 % (95 % interval 9 to 15 %)"."""
        low, high = self.ratio.low, self.ratio.high
        if low is None or high is None:
            return f"{digits(100 * self.ratio.mean)} % (no interval)"
        interval = outward(100 * max(low, 0), 100 * high)
        return f"{digits(100 * self.ratio.mean)} % (95 % interval {interval} %)"

    def amounts(self) -> str:
        """As in "2 µs against 17 µs"."""
        figures = filter(None, (side.figure(self.column) for side in (self.point, self.base)))
        return " against ".join(describe(self.column).resolved_text(f.estimate()) for f in figures)


def _alike(point: Repeats, base: Repeats, differing: Sequence[str]) -> bool:
    return point.agrees(base, (key for key in point.parameters if key not in differing))


def contrasts(
    points: Iterable[Repeats], baselines: Sequence[Repeats], differing: Sequence[str], column: str
) -> list[Contrast]:
    return [
        Contrast(point, base, column, ratio)
        for point in points
        for base in baselines
        if _alike(point, base, differing) and (ratio := point.ratio(base, column))
    ]


def surest_cut(found: Sequence[Contrast]) -> Contrast | None:
    """The one whose interval reaches least high. The lowest mean would favour a lucky point."""

    def reach(contrast: Contrast) -> tuple[bool, float]:
        high = contrast.ratio.high
        return (True, contrast.ratio.mean) if high is None else (False, high)

    return min(found, key=reach, default=None)

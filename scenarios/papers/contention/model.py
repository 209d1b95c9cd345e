"""Predicts a flow's drop by reading its synthetic ramp at its competitors' rate."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from pollbench.analysis.statistics.stats import CONFIDENCE, Estimate, mean_interval, t_factor
from pollbench.analysis.store.records import Trial
from pollbench.scenarios.papers.contention import observed
from pollbench.scenarios.papers.contention.mixes import REFERENCE, SYN_MAX
from pollbench.scenarios.papers.contention.observed import READS, REFERENCES, Case

UNIT_NAMES = {
    REFERENCES: "last-level cache references per second, from perf counters",
    READS: "the equivalent synthetic read rate: the reads per second that do the same harm to a "
    "reference flow, since the host has no perf counters",
}


def _first_crossing(x: float, xs: Sequence[float], ys: Sequence[float]) -> float:
    """Interpolates where `xs` first reaches `x`. Unlike in numpy.interp, `xs` need not rise."""
    if x < 0:
        return -_first_crossing(-x, xs, ys)
    n = next((n for n, reached in enumerate(xs) if reached >= x), len(xs))
    if n in (0, len(xs)):
        return ys[-1 if n else 0]
    return ys[n - 1] + (ys[n] - ys[n - 1]) * (x - xs[n - 1]) / (xs[n] - xs[n - 1])


@dataclass(frozen=True)
class DropCurve:
    """Starts at no drop for no competition.

    Noise can give a drop below zero. It is kept, and read from the curve's mirror image, because
    cutting it off would bias predictions and make their intervals too narrow.
    """

    rates: Sequence[float]
    drops: Sequence[float]

    @classmethod
    def fitted(cls, ramps: Sequence[Trial], unit: str) -> "DropCurve":
        from scipy.optimize import isotonic_regression

        steps = zip(*(observed.ramp_steps(trial, unit) for trial in ramps), strict=False)
        means = sorted((fmean(r for r, _ in step), fmean(d for _, d in step)) for step in steps)
        drops = isotonic_regression([drop for _, drop in means]).x
        return cls([0, *(rate for rate, _ in means)], [0, *map(float, drops)])

    def drop_at(self, rate: float) -> float:
        """Beyond the ramp's top, the drop at its top."""
        return _first_crossing(rate, self.rates, self.drops)

    def rate_for(self, drop: float) -> float:
        """The least rate that does this harm; the ramp's top if none did."""
        return _first_crossing(drop, self.drops, self.rates)


class Profiles:
    """What profiling found. It reads no trial of two real workloads together."""

    def __init__(self, trials: Sequence[Trial]) -> None:
        ramps = [t for t in observed.of_role(trials, "ramp") if t.point["resource"] == "both"]
        self.unit = observed.rate_unit(ramps)
        self._ramps: dict[str, list[Trial]] = {}
        for trial in ramps:
            self._ramps.setdefault(observed.target_of(trial), []).append(trial)
        self.curves = {n: DropCurve.fitted(own, self.unit) for n, own in self._ramps.items()}
        # How hard one flow of each workload presses on the cache, in `unit`.
        self.rates: dict[str, float] = {}
        # Those that did more harm than the ramp's top, so that their rate is a lower bound.
        self.off_the_scale: set[str] = set()
        if ramps:
            self.rates[SYN_MAX] = fmean(
                list(observed.ramp_steps(trial, self.unit))[-1][0]
                / len(observed.flow_cases(trial)[0].competitors)
                for trial in ramps
            )
        if self.unit == REFERENCES:
            self.rates |= {name: self.alone(name, REFERENCES).mean for name in self._ramps}
        elif REFERENCE in self.curves:
            self._rate_by_harm(observed.of_role(trials, "rating"))

    def _rate_by_harm(self, ratings: Sequence[Trial]) -> None:
        curve = self.curves[REFERENCE]
        for case, drops in observed.by_case(ratings, "drop_share").items():
            if case.target == REFERENCE:
                name, harm = case.competitors[0], fmean(drops.values())
                self.rates[name] = curve.rate_for(harm) / len(case.competitors)
                if harm > curve.drops[-1]:
                    self.off_the_scale.add(name)

    def _over_ramps(self, name: str, column: Callable[[Trial], float | None]) -> Estimate:
        found = mean_interval(map(column, self._ramps[name]))
        assert found
        return found

    def alone(self, name: str, column: str) -> Estimate:
        return self._over_ramps(name, lambda trial: trial.number(f"flow0_solo_{column}"))

    def top_drop(self, name: str) -> Estimate:
        return self._over_ramps(name, lambda t: list(observed.ramp_steps(t, self.unit))[-1][1])

    def lacks(self, case: Case) -> list[str]:
        """The workloads of a case that have no profile."""
        unrated = [name for name in case.competitors if name not in self.rates]
        return list(dict.fromkeys([case.target] * (case.target not in self.curves) + unrated))

    def pressure(self, case: Case) -> float:
        return sum(self.rates[name] for name in case.competitors)

    def predict(self, case: Case) -> float:
        return self.curves[case.target].drop_at(self.pressure(case))

    def is_lower_bound(self, case: Case) -> bool:
        beyond = self.pressure(case) > self.curves[case.target].rates[-1] * 1.05
        return beyond or not self.off_the_scale.isdisjoint(case.competitors)

    def why_blind(self) -> str | None:
        """Without counters, rates mean nothing unless the reference flow can be harmed."""
        if (
            self.unit == READS
            and REFERENCE in self.curves
            and not self.top_drop(REFERENCE).above(0)
        ):
            return (
                "the hardest synthetic competitor did the reference flow no harm that can be told "
                "from zero, so competitors cannot be rated"
            )
        return None


def jackknife(whole: float, parts: Sequence[float], confidence: float = CONFIDENCE) -> Estimate:
    """`parts` has the same figure once for each repeat, computed without that repeat."""
    n = len(parts)
    if n < 2:
        return Estimate(whole, None, None, 1)
    mean = fmean(parts)
    half = t_factor(n - 1, confidence) * math.sqrt(
        (n - 1) * fmean((part - mean) ** 2 for part in parts)
    )
    return Estimate(whole, whole - half, whole + half, n)


def minus(first: Estimate, second: Estimate) -> Estimate:
    """The difference of two independent estimates."""
    mean, n = first.mean - second.mean, min(first.n, second.n)
    if first.high is None or second.high is None:
        return Estimate(mean, None, None, n)
    half = math.hypot(first.high - first.mean, second.high - second.mean)
    return Estimate(mean, mean - half, mean + half, n)


class Predictor:
    """Profiles, and how far their figures move when each repeat in turn is left out."""

    def __init__(self, trials: Iterable[Trial], confidence: float = CONFIDENCE) -> None:
        self.confidence = confidence
        used = [t for t in trials if t.valid and t.point.get("role") in ("ramp", "rating")]
        self.profiles = Profiles(used)
        repeats = sorted({trial.repeat for trial in used})
        self.without = {r: Profiles([t for t in used if t.repeat != r]) for r in repeats}

    def estimate(self, figure: Callable[[Profiles], float]) -> Estimate:
        try:
            parts = [figure(profiles) for profiles in self.without.values()]
        except KeyError:
            # A workload that it needs has a single valid repeat.
            parts = []
        return jackknife(figure(self.profiles), parts, self.confidence)

    def drop(self, cases: Sequence[Case]) -> Estimate:
        """The mean over these flows."""
        return self.estimate(lambda profiles: fmean(map(profiles.predict, cases)))

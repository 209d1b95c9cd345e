"""Trials at chosen loads, for searches that keep the generator's limit apart from the DUT's."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from pollbench.analysis.store.records import Trial
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.trials.verdict import generator_may_have_lost

if TYPE_CHECKING:
    from pollbench.testbed.trials.runner import Measure, Run

T = TypeVar("T")
# Rounds of attempts at a rate that the generator has already held: only noise is in the way.
_ROUNDS_AT_A_PROVEN_RATE = 3
# Each time that the generator falls short again, the ceiling drops further below what it sent.
_BACK_OFFS = (0.9, 0.8, 0.7, 0.6, 0.5, 0.5, 0.5, 0.5)


class SearchError(Exception):
    """The search cannot go on; its text says why."""


class _GeneratorLimitError(Exception):
    def __init__(self, rate_pps: float, trial: Trial) -> None:
        super().__init__(trial.invalid_reason or generator_may_have_lost(trial))
        self.held_pps = min(rate_pps, trial.number("offered_pps") or rate_pps)


def at_rate(point: Point, rate_pps: float) -> Point:
    return point.replace(rate=f"{rate_pps:.0f}pps")


class Loads:
    """The trials of one search. It is given valid ones only."""

    def __init__(self, run: "Run", repeat: int, rounds: int = _ROUNDS_AT_A_PROVEN_RATE) -> None:
        self._run, self._repeat, self._rounds = run, repeat, rounds
        self.trials: list[Trial] = []

    def _telling_trial(self, point: Point, measure: "Measure | None") -> Trial:
        """Loss that the generator may have caused is a true reading, but refutes no rate."""
        for _ in range(1 + point.integer("retries")):
            trial = self._run.trial(point, self._repeat, measure)
            if not (trial.valid and generator_may_have_lost(trial)):
                break
        return trial

    def trial(self, point: Point, rate_pps: float, measure: "Measure | None" = None) -> Trial:
        """Only for use inside `under_ceiling`."""
        proven = any((trial.number("rate_pps") or 0) >= round(rate_pps) for trial in self.trials)
        for _ in range(self._rounds if proven else 1):
            trial = self._telling_trial(at_rate(point, rate_pps), measure)
            if trial.valid and not generator_may_have_lost(trial):
                self.trials.append(trial)
                return trial
            if trial.values.get("failed"):
                raise SearchError(trial.invalid_reason)
        raise _GeneratorLimitError(rate_pps, trial)

    def under_ceiling(
        self, floor_pps: float, ceiling_pps: float, search: Callable[[float], T]
    ) -> tuple[T, float]:
        """Call `search(ceiling)`, afresh under a lower one when the generator cannot hold a rate.

        Returns its result and the ceiling that held.
        """
        for back_off in _BACK_OFFS:
            try:
                return search(ceiling_pps), ceiling_pps
            except _GeneratorLimitError as limit:
                ceiling_pps, reason = round(limit.held_pps * back_off), str(limit)
            if ceiling_pps <= floor_pps:
                break
        raise SearchError(f"the generator held no rate that the search needed: {reason}")

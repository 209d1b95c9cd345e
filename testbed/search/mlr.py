"""The MLRsearch library (Konstantynowicz and Polak, RFC 9971), and nothing else that knows it."""

import math
from typing import Any

from pollbench.testbed.search.spec import Bounds, SearchSpec, TryRate

# The library counts frames. A ratio is passed to it as a share of this many, which is more than
# any trial sends, so that a single lost frame still shows.
_NOMINAL_FRAMES = 10**15
_LONGEST_FIRST_TRIAL_S = 1.0
_SHORTEST_TRIAL_S = 0.1


class _Measurer:
    def __init__(self, try_rate: TryRate) -> None:
        self._try_rate = try_rate

    def measure(self, intended_duration: float, intended_load: float) -> Any:
        from MLRsearch import MeasurementResult

        loss_ratio = self._try_rate(intended_load, intended_duration)
        # A trial whose generator fell short is invalid and never gets here.
        return MeasurementResult(
            intended_duration=intended_duration,
            intended_load=intended_load,
            intended_count=_NOMINAL_FRAMES,
            offered_count=_NOMINAL_FRAMES,
            loss_count=round(loss_ratio * _NOMINAL_FRAMES),
        )


def search(spec: SearchSpec, try_rate: TryRate) -> dict[float, Bounds]:
    from MLRsearch import Config, MultipleLossRatioSearch, SearchGoal

    first_s = min(max(spec.duration_s / 5, _SHORTEST_TRIAL_S), _LONGEST_FIRST_TRIAL_S)
    goals = {
        loss_ratio: SearchGoal(
            loss_ratio=loss_ratio,
            # Without verification this is the goal that RFC 9971 equates with RFC 2544.
            exceed_ratio=0.5 if spec.verify else 0,
            duration_sum=spec.duration_s * (2 if spec.verify else 1),
            relative_width=spec.width,
            initial_trial_duration=min(first_s, spec.duration_s),
            final_trial_duration=spec.duration_s,
            fail_fast=False,
        )
        for loss_ratio in spec.goals
    }
    config = Config(
        goals=list(goals.values()),
        min_load=spec.floor_pps,
        max_load=spec.ceiling_pps,
        # A limit in wall time would make a resumed search differ from the one that was cut.
        search_duration_max=math.inf,
        warmup_duration=None,
    )
    found = MultipleLossRatioSearch(config).search(_Measurer(try_rate), debug=lambda _: None)

    def rate_pps(bound: Any) -> float | None:
        return None if bound is None else float(bound)

    return {
        loss_ratio: Bounds(
            rate_pps(found[goal].relevant_lower_bound), rate_pps(found[goal].relevant_upper_bound)
        )
        for loss_ratio, goal in goals.items()
    }

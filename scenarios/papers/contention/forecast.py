"""What stored profiles say of a mix that need never have run."""

from collections.abc import Sequence
from statistics import fmean

from pollbench.analysis.columns import describe
from pollbench.analysis.errors import InputError
from pollbench.analysis.result import Result
from pollbench.analysis.statistics.stats import INTERVAL_NAME
from pollbench.analysis.views import Row, Table
from pollbench.scenarios.papers.contention import mixes
from pollbench.scenarios.papers.contention.accuracy import HIDDEN
from pollbench.scenarios.papers.contention.mixes import Mix
from pollbench.scenarios.papers.contention.model import UNIT_NAMES, Predictor
from pollbench.scenarios.papers.contention.observed import Case, cases_of

_DROP = describe("drop_share")
_SHOWN_AT_EACH_END = 10


class Forecast:
    def __init__(self, result: Result, mix: Mix) -> None:
        self.mix, self.predictor = mix, Predictor(result.records)
        self._profiles = profiles = self.predictor.profiles
        if not profiles.curves:
            raise InputError(
                f"{result.folder} has no profiles", "Name a folder of `pollbench run contention`."
            )
        flows = tuple(mixes.flows_of(mix))
        if lacking := {n: None for case in cases_of((flows,)) for n in profiles.lacks(case)}:
            known = sorted(profiles.curves.keys() & profiles.rates.keys())
            raise InputError(
                f"{result.folder} has no profile of {', '.join(lacking)}",
                f"Choose among {', '.join(known) or 'none'}, or profile it with `pollbench run "
                f"contention --set workloads={'/'.join(dict.fromkeys(flows))}`.",
            )

    def notes(self) -> list[str]:
        notes = [f"Competitors are rated by {UNIT_NAMES[self._profiles.unit]}."]
        if blind := self._profiles.why_blind():
            notes.append(f"{HIDDEN}: {blind}.")
        return notes

    def _cell(self, cases: Sequence[Case]) -> str:
        at_least = any(map(self._profiles.is_lower_bound, cases))
        return "≥" * at_least + _DROP.cell(self.predictor.drop(cases))

    def _rate_pps(self, case: Case) -> float:
        return self._profiles.alone(case.target, "pps").mean * (1 - self._profiles.predict(case))

    def flows(self) -> Table:
        cases = cases_of(self.mix)
        rows: list[Row] = [
            {
                "flow": case.target,
                "copies": cases.count(case),
                "beside": case.against,
                "Alone (Mpps)": round(self._profiles.alone(case.target, "pps").mean / 1e6, 2),
                "Predicted (Mpps)": round(self._rate_pps(case) / 1e6, 2),
                "Predicted drop (%)": self._cell([case]),
            }
            for case in dict.fromkeys(cases)
        ]
        note = (
            f"In brackets: the {INTERVAL_NAME}, by jackknife. It covers the profiles' noise, "
            "not the "
            "method's error. ≥: the competitors press harder than the top of the synthetic ramp."
        )
        title = f"Prediction for {mixes.mix_text(self.mix)}"
        return Table(name="prediction", title=title, rows=rows, note=note)

    def ranking(self, sockets: int, cores: int) -> Table:
        flows = mixes.flows_of(self.mix)
        if len(flows) > sockets * cores:
            raise InputError(
                f"{len(flows)} flows do not fit on {sockets} sockets of {cores} cores",
                "Raise --sockets or --cores.",
            )
        ranked = sorted(
            mixes.placements(flows, sockets, cores),
            key=lambda mix: fmean(map(self._profiles.predict, cases_of(mix))),
        )
        rows: list[Row] = [
            {
                "rank": rank + 1,
                "placement": mixes.mix_text(mix),
                "Predicted mean drop (%)": self._cell(cases_of(mix)),
            }
            for rank, mix in enumerate(ranked)
            if min(rank, len(ranked) - 1 - rank) < _SHOWN_AT_EACH_END
        ]
        title = f"Placements on {sockets} sockets of {cores} cores, best first"
        return Table(name="placements", title=title, rows=rows, note="// separates the sockets.")

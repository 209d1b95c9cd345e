"""The findings of each contention experiment."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from pollbench.analysis.columns import describe, interval_columns
from pollbench.analysis.findings.claims import interval_text
from pollbench.analysis.result import Result
from pollbench.analysis.statistics.points import group, trial_points
from pollbench.analysis.statistics.stats import INTERVAL_NAME
from pollbench.analysis.store.records import Findings, Trial
from pollbench.analysis.views import Curve, Plot, Row, Table, View
from pollbench.scenarios.papers.contention import observed
from pollbench.scenarios.papers.contention.accuracy import ERROR_BOUND, Accuracy, points
from pollbench.scenarios.papers.contention.mixes import REFERENCE
from pollbench.scenarios.papers.contention.model import UNIT_NAMES, Predictor
from pollbench.scenarios.papers.contention.observed import READS

_THROTTLING_STATES = ("profiled", "unthrottled", "throttled")
_DROP = describe("drop_share")
_MEANS = f"Means of n valid trials, with the {INTERVAL_NAME} in brackets."


def _ramp_rows(ramps: Sequence[Trial], unit: str) -> list[Row]:
    """In lower case the reference sorts last, so that the others' colours match in all figures."""
    return [
        {
            "finding": "ramp",
            "workload": observed.target_of(trial).replace(REFERENCE, "reference"),
            "resource": trial.point["resource"],
            "step": f"step {step}",
            "repeat": trial.repeat,
            f"competing_{unit}": rate,
            "drop_share": drop,
        }
        for trial in ramps
        for step, (rate, drop) in enumerate(observed.ramp_steps(trial, unit))
    ]


def _ramp_plot(resource: str, unit: str, title: str, published: str) -> Plot:
    # Its rates are references, which cannot be drawn along an axis of reads.
    curve = Curve(label="MON", x=[50e6, 100e6], y=[0.20, 0.25], source="published")
    return Plot(
        name=f"drop-ramp-{resource}",
        title=title,
        note=f"Published: MON drops by {published}.",
        references=[curve] if resource == "both" and unit != READS else [],
        table="results",
        where={"finding": "ramp", "resource": resource},
        x=f"competing_{unit}",
        y=["drop_share"],
        by=["workload"],
    )


def _flow_rows(trials: Sequence[Trial]) -> list[Row]:
    return [
        {
            "finding": "flow",
            "workload": case.target,
            "beside": case.against,
            "repeat": repeat,
            "drop_share": drop,
        }
        for case, drops in observed.by_case(trials, "drop_share").items()
        for repeat, drop in drops.items()
    ]


def _profile_table(predictor: Predictor) -> Table:
    profiles = predictor.profiles
    equivalent = profiles.unit == READS
    pressure = describe(profiles.unit).fitted(profiles.rates.values())
    heading = (
        f"{'Equivalent synthetic reads' if equivalent else 'LLC references'} ({pressure.unit})"
    )
    speed = describe("rx_pps").fitted(profiles.alone(name, "pps").mean for name in profiles.curves)

    def rate(name: str) -> str | None:
        if name not in profiles.rates or profiles.why_blind():
            return None
        found = predictor.estimate(lambda each: each.rates[name])
        return "≥" * (name in profiles.off_the_scale) + pressure.cell(found)

    rows: list[Row] = [
        {
            "workload": name,
            "n": profiles.top_drop(name).n,
            f"Alone ({speed.unit})": speed.cell(profiles.alone(name, "pps")),
            heading: rate(name),
            "Drop at the ramp's top (%)": _DROP.cell(profiles.top_drop(name)),
        }
        for name in sorted(profiles.curves)
    ]
    note = f"{_MEANS} Competitors are rated by {UNIT_NAMES[profiles.unit]}."
    return Table(name="profiles", title="Profiles", rows=rows, note=note)


def error_rows(accuracy: Accuracy) -> list[Row]:
    return [
        {
            "finding": "prediction",
            "workload": outcome.case.target,
            "beside": outcome.case.against,
            "n": outcome.error.n,
            **interval_columns("predicted_drop_share", outcome.predicted),
            **interval_columns("measured_drop_share", outcome.measured),
            **interval_columns("error_share", outcome.error),
        }
        for outcome in accuracy.outcomes
    ]


def _error_plot(accuracy: Accuracy) -> Plot:
    drops = [outcome.measured.mean for outcome in accuracy.outcomes]
    ends = [min(0, *drops), max(ERROR_BOUND, *drops)]
    return Plot(
        name="predicted-drop",
        title="Predicted against measured drop",
        table="results",
        where={"finding": "prediction"},
        x="measured_drop_share",
        y=["predicted_drop_share"],
        by=["workload"],
        style="points",
        references=[
            Curve(label="±3 points", x=ends, y=[end + off for end in ends], source="limit")
            for off in (-ERROR_BOUND, ERROR_BOUND)
        ],
    )


def _error_sentences(accuracy: Accuracy) -> Iterator[str]:
    if hidden := accuracy.why_hidden():
        yield f"{hidden}. The errors below say nothing of the method."
    worst = accuracy.worst()
    yield (
        f"Over {len(accuracy.outcomes)} cases not used for profiling, the mean absolute error is "
        f"{interval_text(points(accuracy.mean_error()), 'points')}, noise included. The largest "
        f"is {interval_text(points(worst.error), 'points')}, for {worst.case}."
    )


def _prediction(result: Result) -> Findings:
    predictor = Predictor(result.records)
    accuracy, unit = Accuracy(predictor, result.records), predictor.profiles.unit
    pairs = observed.of_role(result.records, "pair")
    summary = [f"Competitors are rated by {UNIT_NAMES[unit]}."]
    views: list[View] = [
        _profile_table(predictor),
        _ramp_plot(
            "both",
            unit,
            "Drop against synthetic competitors",
            "20 % at 50 M and 25 % at 100 M references/s",
        ),
        Plot(
            name="drop-pairs",
            title="Drop of each workload beside each other",
            note="Published, beside five competitors: MON up to 27 % (beside RE), FW under 6 %.",
            table="results",
            where={"finding": "flow"},
            x="beside",
            y=["drop_share"],
            by=["workload"],
        ),
    ]
    if accuracy.outcomes:
        summary += _error_sentences(accuracy)
        views += [accuracy.table(), _error_plot(accuracy)]
    rows = _ramp_rows(observed.of_role(result.records, "ramp"), unit) + _flow_rows(pairs)
    return Findings(summary=summary, results=rows + error_rows(accuracy), views=views)


def _resources(result: Result) -> Findings:
    ramps = observed.of_role(result.records, "ramp")
    unit = observed.rate_unit(ramps)
    views: list[View] = [
        _ramp_plot("cache", unit, "Drop where only the cache is shared", "up to 32 %"),
        _ramp_plot("memory", unit, "Drop where only the memory controller is shared", "up to 6 %"),
    ]
    return Findings(results=_ramp_rows(ramps, unit), views=views)


def throttling_unit(trials: Sequence[Trial]) -> str:
    counted = all(t.number(f"throttled_{observed.REFERENCES}") is not None for t in trials)
    return observed.REFERENCES if counted else READS


def _throttling(result: Result) -> Findings:
    trials = observed.of_role(result.records, "pair")
    unit = throttling_unit(trials)
    rows: list[Row] = [
        {
            "competitor": state,
            "repeat": trial.repeat,
            f"competing_{unit}": trial.number(f"{state}_{unit}"),
            "drop_share": trial.number(f"{state}_drop_share"),
        }
        for trial in trials
        for state in _THROTTLING_STATES
    ]
    plot = Plot(
        name="throttled-competitor",
        title="A competitor's rate, and the drop of MON beside it",
        table="results",
        x="competitor",
        y=[f"competing_{unit}", "drop_share"],
        style="bars",
    )
    return Findings(results=rows, views=[plot])


def _flows(result: Result) -> Findings:
    rows = _flow_rows(observed.of_role(result.records, "mix"))
    cells: list[Row] = [
        {
            "flow": flow.parameters["workload"],
            "beside": flow.parameters["beside"],
            "n": len(flow.rows),
            "Drop (%)": _DROP.cell(flow.estimate("drop_share")),
        }
        for flow in group(rows, ["workload", "beside"])
    ]
    table = Table(name="mix-drops", title="Drop of each flow", rows=cells, note=_MEANS)
    return Findings(results=rows, views=[table])


def _placements(result: Result) -> Findings:
    found = [(e, p) for p in trial_points(result) if (e := p.estimate("mean_drop_share"))]
    rows: list[Row] = [
        {"placement": point.parameters["mix"], "n": drop.n, "Mean drop (%)": _DROP.cell(drop)}
        for drop, point in sorted(found, key=lambda pair: pair[0].mean)
    ]
    plot = Plot(
        name="drop-placements",
        title="Mean drop by placement",
        note="// separates the sockets. Published: 13 % at best and 15 % at worst.",
        x="mix",
        y=["mean_drop_share"],
        style="bars",
    )
    table = Table(name="placements", title="Placements, best first", rows=rows, note=_MEANS)
    return Findings(views=[table, plot])


# By the experiment's name.
FINDINGS: Mapping[str, Callable[[Result], Findings]] = {
    "prediction": _prediction,
    "mixed-workload": _flows,
    "shared-resources": _resources,
    "throttling": _throttling,
    "placements": _placements,
}

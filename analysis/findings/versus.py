"""The findings of `versus`: a row for each point and metric, and the verdict in words."""

from collections.abc import Sequence
from dataclasses import replace

from pollbench.analysis.columns import Column, describe, interval_columns
from pollbench.analysis.compare.arms import Judgement, arms_of
from pollbench.analysis.compare.text import change_line
from pollbench.analysis.findings.shortfalls import shortfalls
from pollbench.analysis.findings.summary import headline_table, ratio_plot, sweep_views
from pollbench.analysis.result import Result
from pollbench.analysis.statistics.points import BOOKKEEPING, Repeats, select, trial_points
from pollbench.analysis.statistics.stats import INTERVAL_NAME, Estimate
from pollbench.analysis.store.records import Findings
from pollbench.analysis.views import Plot, Row, Table

_INTERVAL = "interval of each verdict, which allows for the number of metrics and an early stop"


def _row(judgement: Judgement) -> Row:
    change = judgement.change
    return {
        "point": change.point,
        "metric": change.metric,
        **interval_columns("ratio", change.ratio),
        "verdict": change.verdict,
        "base": change.base,
        "new": change.new,
        "n": change.difference.n,
        **interval_columns("twin_ratio", judgement.twin),
        "remark": change.remark or None,
        "budget_met": judgement.new.budget_met,
        **{key: value for key, value in judgement.new.parameters.items() if key != "arm"},
    }


def _ratio_cell(ratio: Estimate | None) -> str | None:
    """Three digits would hide a change of a few tenths of a percent."""
    if (
        ratio
        and ratio.low is not None
        and ratio.high is not None
        and 0.5 < ratio.low <= ratio.high < 2
    ):
        return f"{ratio.mean:.3f} ({ratio.low:.3f}\N{EN DASH}{ratio.high:.3f})"
    return Column("").cell(ratio) if ratio else None


def _table(judgements: Sequence[Judgement]) -> Table:
    several = len({each.change.point for each in judgements}) > 1
    rows: list[Row] = [
        {
            **({"point": each.change.point} if several else {}),
            "metric": each.change.metric,
            "n": each.change.difference.n,
            "new over base": _ratio_cell(each.change.ratio),
            "twin over base": _ratio_cell(each.twin),
            "verdict": each.change.verdict,
        }
        for each in judgements
    ]
    note = (
        f"From n starts of each arm, with the {_INTERVAL}. The twin is a second copy of the base, "
        f"and shows the noise, by its {INTERVAL_NAME}."
    )
    return Table(name="versus", title="New against base", rows=rows, note=note, headline=True)


def _plot(judgements: Sequence[Judgement]) -> Plot:
    drawn = [each.change.metric for each in judgements if each.change.ratio]
    names = list(dict.fromkeys(drawn))
    plot = ratio_plot("versus-ratios", "New over base", "metric", "ratio", names, "no change")
    return replace(plot, interval=_INTERVAL)


def _what_differs(points: Sequence[Repeats]) -> str:
    base, new = (select(points, arm=arm) for arm in ("base", "new"))
    if not base or not new:
        return "The run ended before both arms were measured."
    keys = [
        key
        for key in base[0].parameters
        if key not in ("arm", *BOOKKEEPING)
        and {p.parameters[key] for p in base} != {p.parameters[key] for p in new}
    ]
    shared = [key for key in keys if None not in (base[0].parameters[key], new[0].parameters[key])]
    if not keys:
        return "Base and new are the same set-up."
    old, changed = (side[0].label(shared or keys) or "the default" for side in (base, new))
    return f"Base is {old}; new is {changed}."


def _sentences(judgements: Sequence[Judgement]) -> list[str]:
    sentences = []
    for verdict in ("regressed", "improved"):
        for change in (each.change for each in judgements if each.change.verdict == verdict):
            where = "" if change.point == "all" else f" at {change.point}"
            name = describe(change.metric).quantity
            sentences.append(f"{name} {verdict}{where}: {change_line(change)}.")
    undecided = [each.change.metric for each in judgements if each.change.verdict == "inconclusive"]
    if undecided:
        sentences.append(f"Not settled: {', '.join(dict.fromkeys(undecided))}.")
    return sentences or ["Nothing changed by as much as its threshold."] * bool(judgements)


def versus_findings(result: Result) -> Findings:
    points = trial_points(result)
    if not points:
        return Findings(summary=["The run has no trials."])
    judgements = arms_of(result).judgements()
    measured = [point for point in points if point.rows]
    summary = [_what_differs(points), *_sentences(judgements), *shortfalls(measured)]
    return Findings(
        summary=summary,
        answer=" ".join(summary[:2]),
        results=list(map(_row, judgements)),
        views=[headline_table(points), _table(judgements), _plot(judgements), *sweep_views(points)],
    )

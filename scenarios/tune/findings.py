"""What `pollbench tune` concludes from its stored rows."""

from collections.abc import Sequence

from pollbench.analysis.columns import describe, digits, number, outward
from pollbench.analysis.declarations import baseline
from pollbench.analysis.result import Result
from pollbench.analysis.store.records import Findings
from pollbench.analysis.views import Plot, Row, Table, View
from pollbench.scenarios.tune.objectives import LATENCY, readable

COSTS = {"cpu": "cpu_cores", "watts": "package_watts", "system-watts": "system_watts"}


def _number(row: Row, column: str) -> float:
    """For ranking only: an idle link has no latency, and ranks as if it had none."""
    return number(row.get(column)) or 0


def winner(rows: Sequence[Row]) -> Row | None:
    return next((row for row in rows if row["stage"] == "confirm" and row["meets"]), None)


def front(rows: Sequence[Row], cost: str) -> list[Row]:
    """The settings that no other beats in both latency and cost, quickest first."""
    latest = {row["settings"]: row for row in rows if row[cost] is not None}
    kept: list[Row] = []
    for row in sorted(latest.values(), key=lambda row: (_number(row, LATENCY), _number(row, cost))):
        if not kept or _number(row, cost) < _number(kept[-1], cost):
            kept.append(row)
    return kept


def _figures(row: Row, percentile: str, cost: str) -> str:
    forms = (
        (cost, 1, "{} " + describe(cost).unit),
        (LATENCY, 1, percentile + " latency {} µs"),
        ("loss_ratio", 100, "loss {} %"),
    )
    parts = [
        form.format(digits(scale * value))
        for name, scale, form in forms
        if (value := number(row[name])) is not None
    ]
    return f"{', '.join(parts)} (from {row['n']} fresh trials)"


def _saving(row: Row, cost: str) -> str:
    saving, busy = number(row.get("saving")), number(row.get("busy_cost"))
    if row["policy"] == baseline():
        return "No policy that waits met the objectives at a lower cost than busy polling."
    if saving is None or not busy:
        return "Busy polling has no valid trial to compare it with."
    low, high = number(row["saving_ci_low"]), number(row["saving_ci_high"])
    interval = "" if low is None or high is None else f"; 95 % interval {outward(low, high)}"
    return (
        f"It saves {100 * saving / busy:.0f} % against busy polling "
        f"({digits(saving)} of {digits(busy)} {describe(cost).unit}{interval})."
    )


def _sentences(rows: Sequence[Row], goal: Row, cost: str) -> list[str]:
    percentile = f"p{_number(goal, 'percentile'):g}"
    wanted = f"{percentile} latency within {goal['max_latency']} and loss within {goal['max_loss']}"
    if best := winner(rows):
        return [
            f"Best for {wanted}: {best['settings']}",
            f"Confirmed at {_figures(best, percentile, cost)}.",
            _saving(best, cost),
        ]
    confirmed = [row for row in rows if row["stage"] == "confirm"]
    if not confirmed:
        return ["No setting has valid trials at every load."]
    closest = min(confirmed, key=lambda row: _number(row, "miss"))
    return [
        f"Nothing meets {wanted}.",
        f"Closest: {closest['settings']}, at {_figures(closest, percentile, cost)}.",
    ]


def tune_findings(result: Result) -> Findings:
    rows, goal = result.findings.results, result.records[0].point
    cost = COSTS[str(goal["minimise"])]
    title = f"{describe(cost).quantity} against latency"
    shown = {
        "settings": "Settings",
        "n": "n",
        cost: describe(cost).quantity,
        LATENCY: f"p{_number(goal, 'percentile'):g}",
        "loss_ratio": "Loss",
        "meets": "Meets",
    }
    views: list[View] = [
        Table(
            name="front",
            title=f"{title}: the front",
            rows=readable(front(rows, cost), shown),
            note="Cost is the mean over the loads; latency and loss are those of the worst load.",
            headline=True,
        ),
        Table(
            name="tried",
            title="Everything tried",
            rows=readable(rows, {"stage": "Stage"} | shown),
        ),
    ]
    if any(row[LATENCY] is not None for row in rows):
        views.append(
            Plot(
                name="cost-latency",
                title=title,
                note="Lower left is better.",
                table="results",
                x=LATENCY,
                y=[cost],
                by=["policy"],
                style="points",
                x_log=True,
            )
        )
    return Findings(summary=_sentences(rows, goal, cost), results=rows, views=views)

"""A comparison in words and tables, for the terminal and for a pull request."""

import re
from collections.abc import Sequence

from pollbench.analysis.columns import describe, digits, outward
from pollbench.analysis.compare import Comparison
from pollbench.analysis.compare.verdict import Change
from pollbench.analysis.tables import markdown_text, to_markdown
from pollbench.analysis.views import Row, Table

VERDICTS = ("regressed", "improved", "inconclusive", "unchanged")
# Keeps the summary within the size of a comment on a pull request.
_MOST_MARKDOWN_ROWS = 100
_COUNTER = re.compile(r"(dut|gen|thread|cpu\d+)_\w+|\w+_with_stalls_us")


def change_text(change: Change) -> str:
    """Such as "-3.1 % (-4.2 to -2)"; an amount where BASE is zero or is itself a percentage."""
    difference = change.difference
    column = describe(change.metric).fitted([change.base, change.new])
    if change.base and column.unit != "%":
        factor, unit = 100 / abs(change.base), "%"
    else:
        factor, unit = column.factor, "points" if column.unit == "%" else column.unit
    text = f"{'+' if difference.mean > 0 else ''}{digits(difference.mean * factor, 2)} {unit}"
    if difference.low is None or difference.high is None:
        return text
    return f"{text} ({outward(difference.low * factor, difference.high * factor)})"


def change_line(change: Change) -> str:
    text = describe(change.metric).text
    remark = f"; {change.remark}" if change.remark else ""
    return f"{text(change.base)} -> {text(change.new)}, {change_text(change)}{remark}"


def headline(comparison: Comparison) -> str:
    counts = [f"{len(comparison.having(verdict))} {verdict}" for verdict in VERDICTS]
    if comparison.gaps:
        counts.append(f"{len(comparison.gaps)} not compared")
    return f"{comparison.new_name} against {comparison.base_name}: {', '.join(counts)}."


def _unjudged(names: Sequence[str]) -> str:
    """The instruments' own counters are too many to name, and `export` has them."""
    named = [name for name in names if not _COUNTER.fullmatch(name)]
    if counters := len(names) - len(named):
        named.append(f"{counters} columns of the DUT's, the generator's and the host's counters")
    return f"Not judged, for want of a --threshold: {', '.join(named)}." if named else ""


def method(comparison: Comparison) -> str:
    judged = {change.metric for change in comparison.changes}
    rules = [(name, rule) for name, rule in comparison.rules.items() if name in judged]
    sentences = (
        f"Intervals, in brackets, are corrected for {len(comparison.changes)} comparisons.",
        comparison.method,
        f"Thresholds: {'; '.join(f'{name} {rule.text(name)}' for name, rule in rules)}.",
        _unjudged(comparison.unjudged),
    )
    return " ".join(filter(None, sentences))


def _table(title: str, changes: Sequence[Change]) -> Table:
    rows: list[Row] = [
        {
            "point": change.point,
            "metric": change.metric,
            "BASE": describe(change.metric).text(change.base),
            "NEW": describe(change.metric).text(change.new),
            "change": change_text(change),
            "n": change.difference.n,
            **({"remark": change.remark} if change.remark else {}),
        }
        for change in changes[:_MOST_MARKDOWN_ROWS]
    ]
    hidden = len(changes) - len(rows)
    return Table(name=title, title=title, rows=rows, note=f"And {hidden} more." if hidden else "")


def to_summary(comparison: Comparison) -> str:
    """Markdown that leads with what needs attention and folds the rest away."""
    parts = [f"### {markdown_text(headline(comparison))}\n"]
    parts += [f"> {markdown_text(text)}\n" for text in (*comparison.caveats, *comparison.warnings)]
    if gaps := comparison.gaps[:_MOST_MARKDOWN_ROWS]:
        rows: list[Row] = [{"point": gap.point, "reason": gap.reason} for gap in gaps]
        parts.append(to_markdown(Table(name="gaps", title="Not compared", rows=rows)))
    for verdict in VERDICTS:
        if changes := comparison.having(verdict):
            text = to_markdown(_table(verdict.capitalize(), changes))
            if verdict in ("inconclusive", "unchanged"):
                text = (
                    f"<details><summary>{len(changes)} {verdict}</summary>\n\n{text}\n</details>\n"
                )
            parts.append(text)
    return "\n".join([*parts, markdown_text(method(comparison))]) + "\n"

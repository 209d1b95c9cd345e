"""States a sweep's finding in sentences, claiming only what the intervals support."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from pollbench.analysis.columns import describe, digits, outward, rounded
from pollbench.analysis.declarations import baseline
from pollbench.analysis.findings.shortfalls import shortfalls
from pollbench.analysis.statistics.points import Repeats, distinguishing, in_order, order, select
from pollbench.analysis.statistics.stats import Estimate

_SUBJECT_KEYS = ("configuration", "dut", "policy")
_MOST_SENTENCES, _MOST_SUBJECTS = 8, 4
# Loss below this in both points is not worth a clause.
_NOTABLE_LOSS = 1e-4


def _relative(ratio: Estimate) -> tuple[str, str]:
    """The size of a change and its interval, both counted in the direction of the change."""
    sign = 100 if ratio.mean > 1 else -100
    size = f"{digits(sign * (ratio.mean - 1), 2)} % {'more' if sign > 0 else 'less'}"
    if ratio.low is None or ratio.high is None:
        return size, ""
    low, high = sorted(sign * (bound - 1) for bound in (ratio.low, ratio.high))
    return size, f"; 95 % interval {outward(low, high)} %"


def _clause(point: Repeats, base: Repeats, column: str, what: str, verb: str = "") -> str | None:
    """With a verb, the change is relative ("uses 80 % less CPU"); else absolute."""
    ours, theirs = point.figure(column), base.figure(column)
    if not ours or not theirs:
        return None
    text = describe(column).resolved_text
    values = " against ".join(
        ("at least " if side.limit(column) else "") + text(figure.estimate())
        for side, figure in ((point, ours), (base, theirs))
    )
    values = values.replace(" cores against", " against")
    change = ours.value - theirs.value
    # A lower bound that is the smaller of two figures does not show which is really smaller.
    if (base if change > 0 else point).limit(column):
        return f"{verb} {values}, which the generator limited"
    ratio = ours.ratio(theirs) if ours.logarithmic and theirs.logarithmic else None
    found, equal = (ratio, 1) if ratio else (ours.difference(theirs), 0)
    if change == 0 or (found.n > 1 and not (found.above(equal) or found.below(equal))):
        return f"shows no clear difference in {what} ({values})"
    if verb and ratio:
        size, interval = _relative(ratio)
        return f"{verb} {size} {what} ({values}{interval})"
    if column == "loss_ratio":
        return f"loses {'more' if change > 0 else 'fewer'} packets ({values})"
    gap = replace(ours.difference(theirs), mean=abs(change))
    return f"{'adds' if change > 0 else 'saves'} {text(gap)} of {what} ({values})"


def _against(point: Repeats, base: Repeats, keys: Sequence[str]) -> str | None:
    saturated = point.parameters.get("rate") == "max"
    losses = [e.mean for side in (point, base) if (e := side.estimate("loss_ratio"))]
    lossy = not saturated and max(losses, default=0) >= _NOTABLE_LOSS
    found = [
        _clause(point, base, "rx_pps", "traffic", "forwards") if saturated else None,
        _clause(point, base, "cpu_cores", "CPU", "uses"),
        _clause(point, base, "package_watts", "package power", "draws")
        or _clause(point, base, "system_watts", "system power", "draws"),
        _clause(point, base, "latency_p50_us", "median latency"),
        _clause(point, base, "loss_ratio", "loss") if lossy else None,
    ]
    clauses = [clause for clause in found if clause]
    if not clauses:
        return None
    shared = [k for k in keys if k not in _SUBJECT_KEYS and _same(point, base, k)]
    subject, baseline = (side.label(k for k in keys if k not in shared) for side in (point, base))
    setting = f"At {point.label(shared)}, against" if point.label(shared) else "Against"
    said = f"{', '.join(clauses[:-1])} and {clauses[-1]}" if len(clauses) > 1 else clauses[0]
    return f"{setting} {baseline}: {subject} {said}."


def _same(point: Repeats, base: Repeats, key: str) -> bool:
    return point.parameters.get(key) == base.parameters.get(key)


def _comparable(point: Repeats, base: Repeats, keys: Sequence[str], free: Sequence[str]) -> bool:
    """A DUT's own way to wait is off in the baseline, and takes the place of its policy."""
    waits_itself = point.parameters.get("policy") is None and _same(point, base, "dut")
    off = [key for key in keys if waits_itself and base.parameters.get(key) == "0s"]
    return point.agrees(base, (key for key in keys if key not in (*free, *off)))


def _with_baselines(
    points: Sequence[Repeats], keys: Sequence[str]
) -> Iterator[tuple[Repeats, Repeats]]:
    chosen = points[0].parameters.get("baseline")
    key, _, value = str(chosen or f"policy={baseline()}").partition("=")
    free = (key, *["dut_label"] * (key == "dut")) if chosen else (*_SUBJECT_KEYS, "dut_label")
    baselines = [point for point in points if str(point.parameters.get(key)) == value]
    others = [point for point in points if str(point.parameters.get(key)) != value]
    for point in in_order(others, ["rate", *keys]):
        suited = [base for base in baselines if _comparable(point, base, keys, free)]
        if base := max(suited, key=lambda base: _same(point, base, "dut"), default=None):
            yield point, base


def _against_baseline(points: Sequence[Repeats], keys: Sequence[str]) -> list[str]:
    sentences: list[str] = []
    for point, base in _with_baselines(points, keys):
        if sentence := _against(point, base, keys):
            if len(sentences) == _MOST_SENTENCES:
                return [*sentences, "The table of results has the other points."]
            sentences.append(sentence)
    return sentences


def _span(points: Iterable[Repeats], column: str) -> str:
    values = sorted(figure.value for point in points if (figure := point.figure(column)))
    ends = dict.fromkeys(digits(rounded(value)) for value in (values[0], values[-1]))
    return f"{' to '.join(ends)} {describe(column).unit}"


def overall_sentence(points: Sequence[Repeats]) -> str:
    """What each of a few ways to wait costs over all the rates; empty for any other sweep."""
    measured = [p for p in points if p.samples("cpu_cores") and p.samples("latency_p50_us")]
    keys = distinguishing(measured)
    rates = sorted({point.parameters.get("rate") for point in measured}, key=order)
    if len(rates) < 2 or "max" in rates or len(measured) < len(points) or shortfalls(measured):
        return ""
    subjects: dict[str, list[Repeats]] = {}
    for point in (side for pair in _with_baselines(measured, keys) for side in reversed(pair)):
        subjects.setdefault(point.label(key for key in keys if key != "rate"), []).append(point)
    lossy = any(max(p.samples("loss_ratio"), default=0) >= _NOTABLE_LOSS for p in measured)
    if lossy or not 0 < len(subjects) <= _MOST_SUBJECTS:
        return ""
    costs = (
        f"{name} takes {_span(own, 'cpu_cores')} for {_span(own, 'latency_p50_us')}"
        for name, own in subjects.items()
    )
    return f"CPU and median latency from {rates[0]} to {rates[-1]}: {'; '.join(costs)}."


def _range(points: Sequence[Repeats], keys: Sequence[str], column: str) -> str | None:
    found = [(estimate, point) for point in points if (estimate := point.estimate(column))]
    if not found:
        return None
    shown = describe(column)
    ends = [pick(found, key=lambda pair: pair[0].mean) for pick in (min, max)]
    low, high = (
        ("at least " if point.limit(column) else "")
        + shown.resolved_text(estimate)
        + (f" ({point.label(keys)})" if point.label(keys) else "")
        for estimate, point in ends
    )
    bounds = [estimate.high for estimate, _ in found if estimate.high and not estimate.mean]
    if column == "loss_ratio" and len(bounds) == len(found):
        return f"No frame was lost, which puts the loss below {shown.bound_text(max(bounds))}."
    if len(found) == 1:
        return f"{shown.quantity} is {low}."
    if ends[0][0].mean == ends[1][0].mean and not any(p.limit(column) for _, p in found):
        return f"{shown.quantity} is {shown.text(ends[0][0].mean)} wherever it was measured."
    top = ends[0][0].high
    overlap = top is not None and ends[1][0].low is not None and not ends[1][0].above(top)
    doubt = ", but their intervals overlap" if overlap else ""
    return f"{shown.quantity} ranges from {low} to {high}{doubt}."


def sweep_sentences(points: Sequence[Repeats]) -> list[str]:
    keys = distinguishing(points)
    measured = [point for point in points if point.rows]
    if not measured:
        return ["No trial was valid, so there is no finding."]
    sentences = _against_baseline(measured, keys)
    if not sentences:
        saturated = select(measured, rate="max")
        paced = [point for point in measured if point.parameters.get("rate") != "max"]
        ranges = [
            _range(saturated, keys, "rx_pps"),
            *(_range(measured, keys, c) for c in ("cpu_cores", "latency_p50_us", "package_watts")),
            _range(paced, keys, "loss_ratio"),
        ]
        sentences = [sentence for sentence in ranges if sentence]
    sentences += shortfalls(measured)
    if any(len(point.rows) == 1 for point in measured):
        sentences.append("A point with one valid trial has no interval: differences may be noise.")
    if len(measured) < len(points):
        sentences.append(
            f"No valid trial at {len(points) - len(measured)} of {len(points)} points."
        )
    return sentences

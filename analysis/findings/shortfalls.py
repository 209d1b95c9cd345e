"""What a finding must state whatever it compares: missed budgets, and frames that went wrong."""

from collections.abc import Callable, Iterator, Sequence

from pollbench.analysis.columns import describe, digits, outward
from pollbench.analysis.findings.causes import known_causes
from pollbench.analysis.statistics.points import Repeats, distinguishing
from pollbench.analysis.store.records import BUDGETED_LATENCY, FAULTY_FRAMES

_MOST_OF_A_KIND = 4


def _missed_budget(point: Repeats) -> str | None:
    latency = point.estimate(BUDGETED_LATENCY)
    if point.budget_met is not False or not latency:
        return None
    percentile = point.parameters.get("latency_percentile")
    name = "median" if percentile == 50 else f"p{percentile:g}"
    low, high = latency.low, latency.high
    interval = f" ({outward(low, high)})" if low and high and low < high else ""
    return (
        f"the latency budget of {point.parameters['latency_budget']} is missed: the {name} is "
        f"{digits(latency.mean, 4)} µs{interval}"
    )


def _faulty_frames(point: Repeats) -> str | None:
    sent = sum(point.samples("sent"))
    counts = {how: sum(point.samples(column)) for column, how in FAULTY_FRAMES.items()}
    shares = [f"{digits(100 * n / sent)} % {how}" for how, n in counts.items() if n and sent]
    if not shares:
        return None
    return f"frames came back wrongly, and do not count as forwarded: {', '.join(shares)}"


def _loss_in_some_trials(point: Repeats) -> str | None:
    losses = point.samples("loss_ratio")
    lossy = sum(loss > 0 for loss in losses)
    if not 0 < lossy < len(losses) or point.parameters.get("rate") == "max":
        return None
    worst = describe("loss_ratio").text(max(losses))
    return f"frames were lost in {lossy} of {len(losses)} trials, {worst} in the worst"


def _explained_loss(point: Repeats) -> str | None:
    loss = point.estimate("loss_ratio")
    causes = known_causes(lambda column: any(point.samples(column)))
    if not (loss and loss.mean and causes):
        return None
    return (
        f"{describe('loss_ratio').resolved_text(loss)} of the frames were lost: {'; '.join(causes)}"
    )


def _each(
    points: Sequence[Repeats], describe_one: Callable[[Repeats], str | None]
) -> Iterator[str]:
    found = [(point, text) for point in points if (text := describe_one(point))]
    keys = distinguishing(points) if found else []
    for point, text in found[:_MOST_OF_A_KIND]:
        yield f"At {point.label(keys)}, {text}." if keys else f"{text[0].upper()}{text[1:]}."
    if more := len(found[_MOST_OF_A_KIND:]):
        yield f"The same holds at {more} more point{'s' * (more > 1)}; see the table of results."


def shortfalls(points: Sequence[Repeats]) -> list[str]:
    kinds = (_missed_budget, _faulty_frames, _explained_loss, _loss_in_some_trials)
    return [sentence for kind in kinds for sentence in _each(points, kind)]

"""A paper's claim, and the rule that turns its observations into a verdict."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from pollbench.analysis.columns import digits, outward
from pollbench.analysis.findings.evidence import Evidence, LackingError, NoDataError
from pollbench.analysis.statistics.stats import Estimate
from pollbench.analysis.store.records import Claim, Verdict

RULE = (
    "A claim whose preconditions are unmet gets no verdict. Otherwise each of its parts is a "
    "condition on a direction: met if its whole 95 % interval is on the claimed side, and "
    "contradicted if it is wholly on the other. A claim fails if any part is contradicted, and is "
    "inconclusive if any is open. It holds in part if the lab cannot measure every part, and in "
    "direction only if an interval is wholly over twice or under half the published value. It is "
    "not-measurable if the lab lacks something for its main part."
)
_SAME_SIZE_FACTOR = 2


@dataclass(frozen=True)
class Observation:
    """One condition of a claim. `above`, `below` and `within` make most of them."""

    label: str
    verdict: Verdict
    # Our value with its interval; None where nothing was measured.
    value: str | None = None
    # The condition, as in "below 1", or why there is no value.
    condition: str = ""
    # How our value stands to the published one.
    size: str | None = None
    # Ours over the published value, where that is clearly beyond the factor of the same size.
    far_factor: float | None = None


# One value, or the ends of a range.
Published = float | tuple[float, float] | None
Check = Callable[[Evidence], Observation | Iterable[Observation]]


@dataclass(frozen=True)
class Precondition:
    """What a fair test takes. It looks at the set-up, never at the figure that is claimed."""

    says: str
    why_unmet: Callable[[Evidence], str | None]


@dataclass(frozen=True, kw_only=True)
class PaperClaim:
    says: str
    published: str
    # The conditions that `checks` apply, in words.
    rule: str
    # The first is the main one: where the lab cannot measure it, the claim is not-measurable.
    checks: Sequence[Check]
    preconditions: Sequence[Precondition] = ()
    # Related figures, such as a stand-in's. They are quoted, and have no part in the verdict.
    context: Sequence[Check] = ()
    # What it takes beyond the local lab.
    needs: str = ""
    # The name of the view that shows it.
    figure: str | None = None


def _amount(value: float, unit: str) -> str:
    return f"{digits(value * (100 if unit == '%' else 1))} {unit}".strip()


def interval_text(estimate: Estimate, unit: str = "") -> str:
    """As in "12 µs (9 to 15, n = 5)". The unit "%" shows a ratio as a percentage."""
    factor = 100 if unit == "%" else 1
    bounds = "no interval"
    if estimate.low is not None and estimate.high is not None:
        bounds = outward(estimate.low * factor, estimate.high * factor)
    return f"{_amount(estimate.mean, unit)} ({bounds}, n = {estimate.n})"


def _size(estimate: Estimate, published: Published, unit: str) -> str | None:
    if published is None or estimate.low is None:
        return None
    ends = published if isinstance(published, tuple) else (published,)
    side = "above" if estimate.above(ends[-1]) else "below" if estimate.below(ends[0]) else None
    amounts = " to ".join(_amount(end, unit) for end in ends)
    return f"{side or 'consistent with'} the published {amounts}"


def _far_factor(estimate: Estimate, published: Published) -> float | None:
    ends = published if isinstance(published, tuple) else (published or 0,)
    if min(ends) > 0 and estimate.above(_SAME_SIZE_FACTOR * ends[-1]):
        return estimate.mean / ends[-1]
    if min(ends) > 0 and estimate.below(ends[0] / _SAME_SIZE_FACTOR):
        return estimate.mean / ends[0]
    return None


def _observe(
    label: str,
    estimate: Estimate,
    bounds: tuple[float | None, float | None],
    condition: str,
    unit: str,
    published: Published,
) -> Observation:
    low, high = bounds
    verdict: Verdict = "inconclusive"
    if (low is None or estimate.above(low)) and (high is None or estimate.below(high)):
        verdict = "holds"
    elif (low is not None and estimate.below(low)) or (high is not None and estimate.above(high)):
        verdict = "fails"
    value = interval_text(estimate, unit)
    size = _size(estimate, published, unit)
    if verdict == "inconclusive" and size and size.startswith("consistent"):
        # An interval too wide to give the direction is consistent with anything.
        size = None
    return Observation(label, verdict, value, condition, size, _far_factor(estimate, published))


def above(
    label: str, estimate: Estimate, bound: float, unit: str = "", published: Published = None
) -> Observation:
    return _observe(
        label, estimate, (bound, None), f"above {_amount(bound, unit)}", unit, published
    )


def below(
    label: str, estimate: Estimate, bound: float, unit: str = "", published: Published = None
) -> Observation:
    return _observe(
        label, estimate, (None, bound), f"below {_amount(bound, unit)}", unit, published
    )


def within(
    label: str,
    estimate: Estimate,
    low: float,
    high: float,
    unit: str = "",
    published: Published = None,
) -> Observation:
    """For "does not change": an interval that merely contains no change is not enough."""
    condition = f"between {_amount(low, unit)} and {_amount(high, unit)}"
    return _observe(label, estimate, (low, high), condition, unit, published)


def _observations(check: Check, evidence: Evidence) -> Iterator[Observation]:
    try:
        found = check(evidence)
        yield from [found] if isinstance(found, Observation) else found
    except LackingError as error:
        yield Observation("", "not-measurable", condition=str(error))
    except NoDataError as error:
        yield Observation("", "inconclusive", condition=str(error))


def _sentence(lead: str, observations: Iterable[Observation]) -> str:
    parts = dict.fromkeys(
        f"{o.label} (claimed {o.condition})" if o.value else o.condition.rstrip(".")
        for o in observations
    )
    return f"{lead}: {'; '.join(parts)}." if parts else ""


def _values(observations: Iterable[Observation]) -> str:
    return "; ".join(
        f"{o.label}: {o.value}" + (f", {o.size}" if o.size else "") for o in observations if o.value
    )


def _sizes(observations: Iterable[Observation]) -> str | None:
    sides = Counter(o.size.partition(" the published")[0] for o in observations if o.size)
    counted = ", ".join(f"{count} {side}" for side, count in sides.items())
    return f"{counted} the published" if sides else None


def _unmet(claim: PaperClaim, evidence: Evidence) -> list[Observation]:
    """One that cannot be checked is not met either, though another run may show that it is."""
    found = []
    for precondition in claim.preconditions:
        try:
            if why := precondition.why_unmet(evidence):
                found.append(Observation("", "not-measurable", condition=why))
        except (LackingError, NoDataError) as error:
            why = f"it is not known whether {precondition.says} ({error})"
            found.append(Observation("", "inconclusive", condition=why))
    return found


def _far(observations: Iterable[Observation]) -> list[str]:
    return [
        f"{o.label} is {digits(o.far_factor)} times the published"
        for o in observations
        if o.verdict == "holds" and o.far_factor is not None
    ]


def _standing(verdict: Verdict, found: Sequence[Observation]) -> str:
    in_part = any(observation.verdict == "not-measurable" for observation in found)
    if verdict != "holds":
        return verdict
    if _far(found):
        return "direction only" + ", in part" * in_part
    return "holds" + " in part" * in_part


def _parts(found: Iterable[Observation]) -> str | None:
    lines = (
        f"{_standing(o.verdict, [o])}: "
        + (f"{o.label}, claimed {o.condition}" if o.value else o.condition.rstrip("."))
        for o in found
    )
    return "\n".join(dict.fromkeys(lines)) or None


def judge(claim: PaperClaim, evidence: Evidence, paper: str = "") -> Claim:
    main, *others = (list(_observations(check, evidence)) for check in claim.checks)
    main = main or [Observation("", "inconclusive", condition="no trial bears on it")]
    found = [*main, *(observation for rest in others for observation in rest)]

    def having(verdict: Verdict) -> list[Observation]:
        return [observation for observation in found if observation.verdict == verdict]

    quoted = [o for check in claim.context for o in _observations(check, evidence)]
    verdict: Verdict
    if all(observation.verdict == "not-measurable" for observation in main):
        verdict, reasons = "not-measurable", [_sentence("The lab cannot measure it", main)]
        found, quoted = [], [*found, *quoted]
    elif unmet := _unmet(claim, evidence):
        known = any(observation.verdict == "not-measurable" for observation in unmet)
        verdict = "not-measurable" if known else "inconclusive"
        reasons = [_sentence("No verdict, since the test would not be fair", unmet)]
        found, quoted = [], [*found, *quoted]
    else:
        verdict = (
            "fails" if having("fails") else "inconclusive" if having("inconclusive") else "holds"
        )
        reasons = [
            _sentence("Contradicted", having("fails")),
            _sentence("Not settled", having("inconclusive")),
            "Every measured condition is met." if verdict == "holds" else "",
            f"The size differs: {'; '.join(_far(found))}." if _far(found) else "",
            _sentence("Measured in part only", having("not-measurable")),
        ]
    if related := _values(quoted):
        reasons.append(f"Related: {related}.")
    return Claim(
        claim=claim.says,
        paper_value=claim.published,
        measured_value=_values(found) or None,
        verdict=verdict,
        reason=" ".join(filter(None, reasons)),
        size=_sizes(found),
        rule=claim.rule,
        needs=claim.needs or None,
        paper=paper or None,
        figure=claim.figure,
        standing=_standing(verdict, found),
        parts=_parts(found),
        preconditions="; ".join(each.says for each in claim.preconditions) or None,
    )

"""A paper's claim, and the rule that turns its observations into a verdict."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from pollbench.analysis.columns import digits, rounded, time_text
from pollbench.analysis.findings.evidence import Evidence, LackingError, NoDataError
from pollbench.analysis.findings.observations import (
    Observation,
    Published,
    above,
    below,
    interval_text,
    within,
)
from pollbench.analysis.statistics.points import Repeats
from pollbench.analysis.statistics.stats import Estimate
from pollbench.analysis.store.disturbance import disturbance_by_others
from pollbench.analysis.store.records import Claim, Verdict

__all__ = [
    "RULE",
    "Check",
    "Observation",
    "PaperClaim",
    "Precondition",
    "Published",
    "above",
    "below",
    "interval_text",
    "judge",
    "open_points",
    "outlook",
    "sized_parts",
    "within",
]

RULE = (
    "A claim whose preconditions are unmet gets no verdict. Otherwise each of its parts is a "
    "condition on a direction: met if its whole interval is on the claimed side, and contradicted "
    "if it is wholly on the other or shows that there is no effect to speak of. The intervals "
    "hold at 95 % over all the times that the run looks at them. A claim fails if any part is "
    "contradicted, and is inconclusive if any is open. It holds in part if the lab cannot measure "
    "every part, and in direction only unless its intervals are within a factor of two of the "
    "published values and, for a ratio, of their distance from 1. It is not-measurable if the "
    "lab lacks something for its main part."
)
_QUIET = "other work leaves the DUT's CPUs alone"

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


def _observations(check: Check, evidence: Evidence) -> Iterator[Observation]:
    used: list[Repeats] = []
    evidence.take_used()
    try:
        found = check(evidence)
        for observation in [found] if isinstance(found, Observation) else found:
            used = evidence.take_used() or used
            yield replace(observation, rests_on=used)
    except LackingError as error:
        yield Observation("", "not-measurable", condition=str(error))
    except NoDataError as error:
        yield Observation("", "inconclusive", condition=str(error))


def _having(verdict: Verdict, observations: Iterable[Observation]) -> list[Observation]:
    return [observation for observation in observations if observation.verdict == verdict]


def _observe(claim: PaperClaim, evidence: Evidence) -> tuple[list[Observation], list[Observation]]:
    """The main check's observations, and those of all checks."""

    def each(evidence: Evidence) -> tuple[list[Observation], list[Observation]]:
        main, *others = (list(_observations(check, evidence)) for check in claim.checks)
        main = main or [Observation("", "inconclusive", condition="no trial bears on it")]
        return main, [*main, *(observation for rest in others for observation in rest)]

    main, found = each(evidence)
    if not _having("fails", found):
        return main, found
    # Any one part can fail a claim, so they share the chance of doing so by noise.
    _, strict = each(evidence.shared_by(sum(o.comparisons for o in found if o.value)))
    return main, [
        again if first.verdict == "fails" else first
        for first, again in zip(found, strict, strict=False)
    ]


def _disturbed(found: Iterable[Observation]) -> list[Observation]:
    """A point's figure falls back on disturbed trials where it has no others."""
    return [
        Observation("", "inconclusive", condition=why, rests_on=observation.rests_on)
        for observation in found
        for point in observation.rests_on
        for row in point.rows
        if (why := disturbance_by_others(row))
    ][:1]


def _unmet(claim: PaperClaim, evidence: Evidence) -> list[Observation]:
    """One that cannot be checked is not met either, though another run may show that it is."""
    found = []
    for precondition in claim.preconditions:
        evidence.take_used()
        try:
            if why := precondition.why_unmet(evidence):
                found.append(Observation("", "not-measurable", condition=why))
        except (LackingError, NoDataError) as error:
            why = f"it is not known that {precondition.says}: {error}"
            used = evidence.take_used()
            found.append(Observation("", "inconclusive", condition=why, rests_on=used))
    return found


@dataclass(frozen=True)
class _Hearing:
    verdict: Verdict
    # The parts that are judged.
    found: Sequence[Observation] = ()
    # Where there are none: why, and the parts that are only quoted.
    lead: str = ""
    obstacles: Sequence[Observation] = ()
    quoted: Sequence[Observation] = ()


def _hear(claim: PaperClaim, evidence: Evidence) -> _Hearing:
    main, found = _observe(claim, evidence)
    if _having("not-measurable", main) == main:
        return _Hearing("not-measurable", (), "The lab cannot measure it", main, found)
    if unmet := _unmet(claim, evidence) or _disturbed(found):
        verdict: Verdict = "not-measurable" if _having("not-measurable", unmet) else "inconclusive"
        return _Hearing(verdict, (), "No verdict, since the test would not be fair", unmet, found)
    if _having("fails", found):
        return _Hearing("fails", found)
    return _Hearing("inconclusive" if _having("inconclusive", found) else "holds", found)


def open_points(claim: PaperClaim, evidence: Evidence) -> list[Repeats]:
    """Those of which more repeats may settle a part of the claim."""
    hearing = _hear(claim, evidence)
    if hearing.verdict == "not-measurable":
        return []
    unsettled = _having("inconclusive", [*hearing.found, *hearing.obstacles])
    return [point for observation in unsettled for point in observation.rests_on]


def sized_parts(claim: PaperClaim, evidence: Evidence) -> dict[str, Estimate]:
    """Ours over the published value, for each judged part that has one."""
    return {o.label: o.over_published for o in _hear(claim, evidence).found if o.over_published}


def outlook(observation: Observation, evidence: Evidence) -> str:
    """Of an open part: what the lab resolves, and how long a verdict would take."""
    if observation.reach is None:
        return ""
    said = f"the lab resolves {observation.reach}, and "
    if (repeats := observation.repeats_needed) is None:
        return said + "the figure is too near its bound for any run to settle"
    took_s = evidence.repeat_s(observation.rests_on)
    time = f", or {time_text(repeats * took_s)}" if took_s else ""
    return said + f"a verdict would take about {rounded(repeats):,.0f} repeats{time}"


def _sentence(lead: str, observations: Iterable[Observation], evidence: Evidence) -> str:
    def text(o: Observation) -> str:
        said = f"{o.label} (claimed {o.condition})" if o.value else o.condition.rstrip(".")
        return ", where ".join(filter(None, [said, outlook(o, evidence)]))

    parts = dict.fromkeys(map(text, observations))
    return f"{lead}: {'; '.join(parts)}." if parts else ""


def _values(observations: Iterable[Observation]) -> str:
    return "; ".join(
        f"{o.label}: {o.value}" + (f", {o.size}" if o.size else "") for o in observations if o.value
    )


def _sizes(observations: Iterable[Observation]) -> str | None:
    sides = Counter(o.size.partition(" the published")[0] for o in observations if o.size)
    counted = ", ".join(f"{count} {side}" for side, count in sides.items())
    return f"{counted} the published" if sides else None


def _size_verdict(observations: Iterable[Observation]) -> Verdict | None:
    found = {observation.size_verdict for observation in observations}
    order: tuple[Verdict, ...] = ("fails", "inconclusive", "holds")
    return next((verdict for verdict in order if verdict in found), None)


def _far(observations: Iterable[Observation]) -> list[str]:
    """The parts that are met, and not shown to be of the published size."""
    return [
        "the effect in " * o.far_in_effect
        + (
            f"{o.label} is {digits(o.far_factor, 2)} times the published"
            if o.far_factor is not None
            else f"{o.label} may be over twice or under half the published"
        )
        for o in _having("holds", observations)
        if o.size_verdict in ("fails", "inconclusive")
    ]


def _telling_first(observation: Observation) -> tuple[bool, bool, bool]:
    return (
        observation.verdict != "fails",
        observation.verdict != "inconclusive",
        observation.size_verdict in ("holds", None),
    )


def _standing(verdict: Verdict, found: Sequence[Observation]) -> str:
    if verdict != "holds":
        return verdict + " in part" * bool(verdict == "fails" and _having("holds", found))
    in_part = bool(_having("not-measurable", found))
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
    hearing = _hear(claim, evidence)
    found, far = hearing.found, "; ".join(_far(hearing.found))
    context = (o for check in claim.context for o in _observations(check, evidence))
    related = _values([*hearing.quoted, *context])
    met = "Only the direction holds" if far else "Every measured condition is met"
    reasons = [
        _sentence(hearing.lead, hearing.obstacles, evidence),
        _sentence("Contradicted", _having("fails", found), evidence),
        _sentence("Not settled", _having("inconclusive", found), evidence),
        f"{met}." if hearing.verdict == "holds" else "",
        far and f"As to size, {far}.",
        _sentence("Measured in part only", _having("not-measurable", found), evidence),
        related and f"Related: {related}.",
    ]
    return Claim(
        claim=claim.says,
        paper_value=claim.published,
        measured_value=_values(sorted(found, key=_telling_first)) or None,
        verdict=hearing.verdict,
        reason=" ".join(filter(None, reasons)),
        size=_sizes(found),
        rule=claim.rule,
        needs=claim.needs or None,
        paper=paper or None,
        figure=claim.figure,
        standing=_standing(hearing.verdict, found),
        parts=_parts(found),
        preconditions="; ".join([*(each.says for each in claim.preconditions), _QUIET]),
        size_verdict=_size_verdict(found),
    )

"""Sets the verdicts of two runs of a study side by side."""

from collections.abc import Sequence

from pollbench.analysis.store.records import Claim

_JUDGED = {"holds", "fails"}


def _standings(old: Claim, new: Claim) -> tuple[str, str]:
    """Results of the first release have no standing."""
    return (
        (old.standing, new.standing)
        if old.standing and new.standing
        else (old.verdict, new.verdict)
    )


def changed_verdicts(then: Sequence[Claim], now: Sequence[Claim]) -> tuple[list[str], bool]:
    """Lines to print, and whether a claim went from holding to failing or back."""
    before = {claim.claim: claim for claim in then}
    both = [(before[claim.claim], claim) for claim in now if claim.claim in before]
    lines = []
    for old, new in both:
        was, stands = _standings(old, new)
        lines += [f"  {was}, now {stands}: {new.claim}"] * (was != stands)
    verdicts = [{old.verdict, new.verdict} for old, new in both]
    # Two runs that could not judge a claim confirm nothing of each other.
    judged = [pair for pair in verdicts if pair & _JUDGED]
    said = f"{sum(len(pair) == 1 for pair in judged)} of {len(judged)} verdicts agree in direction."
    if unjudged := len(both) - len(judged):
        said += f" Without a verdict in either run: {unjudged}."
    if unmatched := len(then) + len(now) - 2 * len(both):
        said += f" Stated by one run only: {unmatched}."
    return [*lines, said], _JUDGED in verdicts

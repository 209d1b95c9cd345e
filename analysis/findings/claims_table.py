"""The claims as a table for people to read."""

from collections.abc import Sequence

from pollbench.analysis.findings.claims import RULE
from pollbench.analysis.store.records import Claim
from pollbench.analysis.views import Row, Table


def claims_table(claims: Sequence[Claim]) -> Table:
    papers = len({claim.paper for claim in claims}) > 1
    rows: list[Row] = [
        {
            **({"paper": claim.paper} if papers else {}),
            "claim": claim.claim,
            "published": claim.paper_value,
            "measured (interval)": claim.measured_value,
            "verdict": claim.standing or claim.verdict,
            "reason": claim.reason,
        }
        for claim in claims
    ]
    return Table(name="claims", title="Claims", rows=rows, note=RULE)

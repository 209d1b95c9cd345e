"""Preconditions that the claims of several papers share."""

from pollbench.analysis.findings.claims import Precondition
from pollbench.analysis.findings.evidence import Evidence

_OVERLOADED_CORES = 0.9
_BEHIND = {"loss_ratio": 0.02, "latency_p50_us": 1000}


def within_capacity(*experiments: str) -> Precondition:
    """An overloaded forwarder never waits, so every way to wait or to batch looks alike."""

    def why_unmet(evidence: Evidence) -> str | None:
        for point in (point for name in experiments for point in evidence.points(name)):
            rate, work = point.parameters["rate"], point.estimate("dut_useful_cores")
            lanes = int(str(point.parameters.get("queues") or 1))
            # A poller that takes one packet at a time is seldom idle either, but it keeps up.
            behind = any(
                (found := point.estimate(column)) and found.mean > most
                for column, most in _BEHIND.items()
            )
            never_idle = rate != "max" and work and work.mean > _OVERLOADED_CORES * lanes
            if never_idle and behind:
                return f"at {rate} the forwarder was hardly ever idle, and fell behind"
        return None

    return Precondition("the load is within the forwarder's capacity", why_unmet)


def not_on_veth(says: str, experiment: str, why: str) -> Precondition:
    def why_unmet(evidence: Evidence) -> str | None:
        links = {point.parameters["link"] for point in evidence.points(experiment)}
        return why if "veth" in links else None

    return Precondition(says, why_unmet)


def _why_power_is_shared(evidence: Evidence) -> str | None:
    if evidence.result.manifest.lab_kind == "local":
        return "on the local lab the generator's power is read with the DUT's, and dilutes a ratio"
    return None


OWN_POWER = Precondition("the power that is read is the DUT's alone", _why_power_is_shared)

"""The evaluation of Fujimoto et al.'s EE-KBP, beside the mainline kernel's paths, XDP and DPDK."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from pollbench.analysis.errors import InputError
from pollbench.analysis.findings.searches import search_findings
from pollbench.analysis.store.records import Findings
from pollbench.analysis.units import line_rate_pps, parse_rate
from pollbench.scenarios.framework.experiment import Experiment, Keys
from pollbench.scenarios.framework.scale import Scale
from pollbench.scenarios.framework.study import Paper, Study
from pollbench.scenarios.framework.zero_loss import ZeroLoss, search_keys
from pollbench.scenarios.papers.kernel_polling import claims as kernel_claims
from pollbench.scenarios.papers.kernel_polling import findings as kernel_paths
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.kinds import Choice
from pollbench.testbed.parameters.point import Param
from pollbench.testbed.trials.plan import Plan

if TYPE_CHECKING:
    from pollbench.analysis.result import Result


def _socket(path: str, **keys: object) -> dict[str, object]:
    return {"dut": "socket", "receive_path": path, **keys}


# The first six are the paper's.
CONFIGURATIONS: Mapping[str, Keys] = {
    "napi": _socket("napi"),
    "kbp": _socket("kbp"),
    "ee-kbp": _socket("ee-kbp"),
    "ee-kbp-frequency": _socket("ee-kbp", frequency_control="on"),
    "ee-kbp-no-cstates": _socket("ee-kbp", cstates="off"),
    "ee-kbp-frequency-no-cstates": _socket("ee-kbp", frequency_control="on", cstates="off"),
    "threaded": _socket("threaded"),
    "threaded-busy-poll": _socket("threaded-busy-poll"),
    "busy-poll-socket": _socket("busy-poll-socket"),
    "xdp": {"dut": "xdp"},
    "dpdk-busy": {"dut": "dataplane", "policy": "busy"},
    "dpdk-metronome": {"dut": "dataplane", "policy": "metronome"},
}
# Each start of such a DUT boots one.
_GUEST_BOOT_S = 12
_KEYS_THAT_THEY_SET = ("dut", "receive_path", "policy", "frequency_control")
_CONFIGURATION = Param(
    "configuration", Choice(*CONFIGURATIONS), "napi", "a DUT and its path", "dut"
)


def _link(lab: Lab) -> Keys:
    return {"link": "cable" if lab.cabled else "veth", "ports": 1}


def _set_up(lab: Lab, scale: Scale) -> Keys:
    paper = {"size": [64, 512, 1518], "place": "host" if lab.emulated else "guest"}
    return {**_link(lab), **scale.pick(paper, {})}


def _of_napi(lab: Lab, scale: Scale, published: str, share: float) -> str:
    return scale.rate(published, share, **_link(lab), dut="socket")


class _Configured(Experiment):
    defaults = {"configuration": list(CONFIGURATIONS)}
    optional = ("configuration",)

    def estimate_s(self, plan: Plan) -> Sequence[float]:
        trials_s = super().estimate_s(plan)
        starts = plan.repeats * sum(point["place"] == "guest" for point in plan.points)
        return [trial_s + _GUEST_BOOT_S * starts / len(trials_s) for trial_s in trials_s]

    def plan(self, lab: Lab, given: Mapping[str, object]) -> Plan:
        """Of one configuration, since each is optional."""
        if taken := [key for key in _KEYS_THAT_THEY_SET if key in given]:
            raise InputError(
                f"configuration sets {taken[0]} itself",
                "Set configuration, or use the scenario sweep.",
            )
        own = CONFIGURATIONS[str(given.get("configuration", "napi"))]
        return super().plan(lab, {"configuration": "napi", **given, **own})


class RoundTrips(_Configured):
    """Round trips, CPU, power and interrupts of each way to receive, idle and under load."""

    name = kernel_claims.ROUND_TRIPS
    parameters = (_CONFIGURATION,)

    def settings(self, lab: Lab, scale: Scale) -> Keys:
        paper = {"duration": "60s", "warmup": "2s", "repeats": 5}
        # A BMC takes seconds over a reading.
        quick = {"duration": "5s" if lab.cabled else "400ms", "warmup": "100ms", "repeats": 3}
        rates = ["0", _of_napi(lab, scale, "80Mbps", 0.02), _of_napi(lab, scale, "1Gbps", 0.2)]
        return {**_set_up(lab, scale), "rate": rates, **scale.pick(paper, quick)}

    def conclude(self, result: "Result") -> Findings:
        return kernel_paths.round_trip_findings(result)


class KernelThroughput(_Configured, ZeroLoss):
    """The RFC 2544 throughput of each way to receive."""

    name = kernel_claims.THROUGHPUT
    parameters = (_CONFIGURATION, *ZeroLoss.parameters)

    def settings(self, lab: Lab, scale: Scale) -> Keys:
        # The paper's best is 3.1 times NAPI's.
        ceiling = _of_napi(lab, scale, "100%", 4)
        if (parse_rate(ceiling).pps(64, lab.line_rate_bps) or 0) > line_rate_pps(
            lab.line_rate_bps, 64
        ):
            ceiling = "100%"
        return {**_set_up(lab, scale), "rate": ceiling, **search_keys(scale)}

    def conclude(self, result: "Result") -> Findings:
        return search_findings(result, self.name, "configuration")


PAPER = Paper(
    "KBP and EE-KBP",
    "Fujimoto et al., on the energy-efficient kernel busy poll (EE-KBP), IEICE Transactions on "
    "Communications, 2022.",
    (RoundTrips, KernelThroughput),
    kernel_claims.CLAIMS,
)


class KernelPolling(Study):
    """Round trips, CPU, power, interrupts and throughput of each way to receive in the kernel."""

    name = "kernel-polling"
    needs = "root; the kbp module, cpufreq, C-states and a BMC or RAPL for the paper's claims"
    papers = (PAPER,)

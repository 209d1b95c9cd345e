"""The evaluation of Fujimoto et al.'s EE-KBP, beside the mainline kernel's paths, XDP and DPDK."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from pollbench.analysis.errors import InputError
from pollbench.scenarios.base import Scenario
from pollbench.scenarios.optional import OptionalValues
from pollbench.testbed.bench import Bench, Checked
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.kinds import Choice
from pollbench.testbed.parameters.point import Param
from pollbench.testbed.plan import Plan, Settings, read_settings

if TYPE_CHECKING:
    from pollbench.testbed.runner import Run


def _socket(path: str, **keys: object) -> dict[str, object]:
    return {"dut": "socket", "receive_path": path, **keys}


# The first six are the paper's.
CONFIGURATIONS: Mapping[str, Mapping[str, object]] = {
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
_KEYS_THAT_THEY_SET = ("dut", "receive_path", "policy", "frequency_control")


class KernelPolling(Scenario):
    """Round trips, CPU, power, interrupts and throughput of each way to receive in the kernel."""

    name = "kernel-polling"
    needs = "root; the kbp module, cpufreq and C-states for the paper's configurations"
    parameters = (
        Param("configuration", Choice(*CONFIGURATIONS), "napi", "a DUT and its path", "dut"),
    )

    def __init__(self) -> None:
        self._configurations = OptionalValues("configuration")

    def defaults_for(self, lab: Lab, given: Settings) -> Mapping[str, object]:
        every = {"configuration": list(CONFIGURATIONS), "ports": 1}
        if lab.cabled:
            traffic = {"rate": ["0", "80Mbps", "1Gbps"], "size": [64, 512, 1518]}
            return {**every, **traffic, "link": "cable", "duration": "10s", "warmup": "1s"}
        return {**every, "rate": ["0", "5kpps", "20kpps", "50kpps"], "link": "veth", "repeats": 3}

    def plan(self, lab: Lab, given: Mapping[str, object]) -> Plan:
        if taken := [key for key in _KEYS_THAT_THEY_SET if key in given]:
            raise InputError(
                f"{self.name} sets {taken[0]} itself",
                "Set configuration, or use the scenario sweep.",
            )
        self._configurations.insist(given)
        settings = read_settings(self.params(), {**self.defaults_for(lab, {}), **given})
        points = []
        for name in map(str, settings["configuration"]):
            keys = {**given, "configuration": name, **CONFIGURATIONS[name]}
            points += super().plan(lab, keys).points
        return Plan(settings, tuple(points))

    def check(self, bench: Bench, plan: Plan) -> Checked:
        return self._configurations.check(bench, plan, bench.check)

    def run(self, run: "Run") -> None:
        run.sweep(self._configurations.runnable(run))

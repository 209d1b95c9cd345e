from dataclasses import replace
from typing import TYPE_CHECKING

from pollbench.analysis.store.records import Findings
from pollbench.analysis.views import Plot
from pollbench.scenarios.framework.base import Scenario

if TYPE_CHECKING:
    from pollbench.analysis.result import Result


class OpenVSwitch(Scenario):
    """CPU against p99 latency for Open vSwitch: busy, with its own sleep, and under auto."""

    name = "ovs"
    needs = "Open vSwitch, which `pollbench provision --with ovs` installs"
    defaults = {
        "dut": "ovs",
        "policy": ["busy", "auto"],
        "ovs_max_sleep": ["0s", "50us", "300us"],
        "rate": ["10kpps", "100kpps"],
        "peak_rate": "1Mpps",
        "duration": "500ms",
        "repeats": 3,
    }

    def conclude(self, result: "Result") -> Findings:
        findings = super().conclude(result)
        plot = Plot(
            name="cpu-p99",
            title="CPU against p99 latency",
            note="Lower left is better. Each mark is one rate.",
            x="latency_p99_us",
            y=["cpu_cores"],
            by=["policy", "ovs_max_sleep"],
            style="points",
            x_log=True,
        )
        return (
            replace(findings, views=[findings.views[0], plot, *findings.views[1:]])
            if findings.views
            else findings
        )

"""A made-up machine whose contention is known, under the real experiments and trials."""

import random
from dataclasses import dataclass, field
from functools import cache
from types import SimpleNamespace

from pollbench.analysis.store.records import Findings, Readings
from pollbench.scenarios.framework.experiment import prepare
from pollbench.scenarios.framework.scale import Scale
from pollbench.scenarios.papers.contention.mixes import CHAINS
from pollbench.scenarios.papers.contention.paper import Contention
from pollbench.testbed.lab import Lab, Node
from tests.analysis.made_up import write_run

NAMES = {chain: name for name, chain in CHAINS.items()}
# Packets per second alone, cache references per packet, and the most that it can drop.
WORKLOADS = {
    "IP": (8e6, 1.5, 0.15),
    "MON": (5e6, 3, 0.3),
    "FW": (1e6, 3, 0.05),
    "RE": (1e6, 20, 0.1),
    "VPN": (2e6, 4, 0.12),
    "SYN-MAX": (1e5, 256, 0.0),
    "REFERENCE": (4e5, 256, 0.5),
    "gentle": (2e4, 256, 0.0),
}


def saturating(references_per_s):
    return references_per_s / (references_per_s + 20e6)


@dataclass
class Machine:
    sockets: int = 2
    cores: int = 3
    perf: bool = True
    noise: float = 0.001
    workloads: dict = field(default_factory=lambda: WORKLOADS)
    shape: object = saturating
    cache_weight: float = 1
    memory_weight: float = 0
    # Workloads that harm others beyond what their references explain, and by what factor.
    spite: dict = field(default_factory=dict)
    obeys_throttle: bool = True
    cpu_share: float = 1

    def __post_init__(self):
        self.rng = random.Random(1)
        lists = {
            f"node{n}": f"{n * self.cores}-{(n + 1) * self.cores - 1}" for n in range(self.sockets)
        }
        self.rig = SimpleNamespace(
            lab=lab_of(self.sockets * self.cores),
            dut=SimpleNamespace(name="dut", call=lambda *_: lists),
            facts={"dut": {"numa_cpus": lists}},
            deadline_s=lambda seconds: seconds,
        )

    def close(self):
        self.limits = None

    def set_up(self, point):
        return SimpleNamespace(dut=SimpleNamespace(process=self))

    def request(self, command, deadline_s, pps):
        self.limits = pps

    def _flows(self, point):
        cpus = [int(cpu) for cpu in point["chain_cpus"].split("/")]
        nodes = point["state_node"] and [int(node) for node in point["state_node"].split("/")]
        for n, (chain, limit) in enumerate(zip(point["nf"].split("/"), self.limits, strict=True)):
            name = NAMES.get(chain, "gentle")
            pps, references, sensitivity = self.workloads[name]
            if limit is None or (limit and self.obeys_throttle):
                pps = min(pps, limit or 0)
            yield SimpleNamespace(
                cpu=cpus[n],
                cache=cpus[n] // self.cores,
                memory=nodes[n] if nodes else cpus[n] // self.cores,
                pps=pps,
                references=pps * references,
                harm=pps * references * self.spite.get(name, 1),
                sensitivity=sensitivity,
            )

    def measure(self, point, seed):
        flows, values = list(self._flows(point)), {"dut_elapsed_s": 0.5}
        for n, flow in enumerate(flows):
            others = [other for other in flows if other is not flow]
            drop = flow.sensitivity * (
                self.cache_weight * self.shape(sum(o.harm for o in others if o.cache == flow.cache))
                + self.memory_weight
                * self.shape(sum(o.harm for o in others if o.memory == flow.memory))
            )
            speed = flow.pps * (1 - drop) * self.rng.gauss(1, self.noise)
            values[f"dut_chain{n}_packets"] = speed * self.cpu_share * 0.5
            values[f"dut_thread{n}_cpu_cores"] = self.cpu_share
            if self.perf:
                counted = flow.references * self.rng.gauss(1, self.noise)
                values[f"cpu{flow.cpu}_llc_references_per_s"] = counted
        return Readings(values)


def lab_of(cpus):
    return Lab("local", Node("dut", tuple(range(cpus - 1))), Node("dut", (cpus - 1,)))


@cache
def planned(name, cpus, given):
    experiment = Contention.experiments()[name]()
    return experiment, prepare(experiment, lab_of(cpus), Scale("quick"), dict(given)).plan


def study(folder, machine, *names, **given):
    """The result of these experiments, concluded."""
    asked = {}
    for name in names:
        experiment, plan = planned(name, machine.sockets * machine.cores, tuple(given.items()))
        asked |= {(name, p["role"], p["mix"], p["resource"]): (experiment, p) for p in plan.points}
    rows = [{"experiment": key[0], **point} for key, (_, point) in asked.items()]

    def measure(row, _):
        experiment, point = asked[row["experiment"], row["role"], row["mix"], row["resource"]]
        return experiment.measure(machine, point, 1)

    def conclude(result):
        result.findings = Findings()
        return Contention().conclude(result)

    return write_run(folder, rows, measure, repeats=3, findings=conclude, scenario="contention")

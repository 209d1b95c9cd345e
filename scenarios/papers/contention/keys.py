"""The keys of the contention experiments."""

from pollbench.analysis.errors import InputError
from pollbench.analysis.views import Value
from pollbench.scenarios.papers.contention.mixes import CHAINS, flows_of, mix_text, parse_mix
from pollbench.testbed.parameters.functions import Chains
from pollbench.testbed.parameters.kinds import Choice, Count, Kind, Percentage
from pollbench.testbed.parameters.point import Param


def chain_of(workload: str) -> str:
    return CHAINS.get(workload, workload)


class FlowList(Kind):
    def parse(self, text: str) -> Value:
        return mix_text(tuple(tuple(map(self._workload, socket)) for socket in parse_mix(text)))

    def _workload(self, name: str) -> str:
        try:
            return name if name in CHAINS else str(Chains().parse(name))
        except InputError as error:
            raise InputError(error.cause, f"Give {self.describe()}.") from None

    def describe(self) -> str:
        return f"{', '.join(CHAINS)} or chains, as in 2xMON/l3+firewall; // starts another socket"


def chains_of(mix: str) -> str:
    return "/".join(map(chain_of, flows_of(parse_mix(mix))))


PARAMS = (
    Param("workloads", FlowList(), None, "the workloads to profile and to pair", "run"),
    Param("mix", FlowList(), None, "flows to run together, one on each core"),
    # In a ramp, a rating or a pair, the second flow is repeated on the other cores of the socket.
    Param("role", Choice("ramp", "rating", "pair", "mix"), None, "set by the experiment"),
    Param(
        "resource",
        Choice("both", "cache", "memory"),
        "both",
        "what competitors share with their target: its cache, its memory controller, or both",
    ),
    Param("competitors", Count(1, 15), 5, "the most competitors that a target gets", "run"),
    Param("ramp_steps", Count(2, 10), 4, "synthetic rates, each half the next", "run"),
    Param(
        "least_cpu",
        Percentage(),
        "80%",
        "a trial is invalid if a flow got less of its core than this",
        "run",
    ),
)

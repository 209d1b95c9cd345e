"""Which of the DUT's CPUs receive, and which run the application."""

from dataclasses import dataclass

from pollbench.testbed import eal
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.parameters.traits import Trait

# Two virtual CPUs, and one for the threads that move packets between the guest and its tap.
_GUEST_CPUS = 3


@dataclass(frozen=True)
class Layout:
    receive: list[int]
    # The same as `receive` where the DUT has no others.
    application: list[int]

    @property
    def cpus(self) -> list[int]:
        return sorted({*self.receive, *self.application})


def layout_of(lab: Lab, point: Point) -> Layout:
    receive = list(dict.fromkeys(eal.dut_worker_cpus(lab, point)))
    if not point.has("dut", Trait.IS_HOST):
        return Layout(receive, receive)
    allowed = lab.dut.cores[: point.integer("cores")] if point["cores"] else lab.dut.cores
    wanted = _GUEST_CPUS if point["place"] == "guest" else len(receive)
    return Layout(receive, [cpu for cpu in allowed if cpu not in receive][:wanted] or receive)

"""A DUT's CPU time, with the interrupts, softirqs and kernel threads on its CPUs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pollbench.analysis.records import Readings
from pollbench.testbed.duts.talking import TalkingDut
from pollbench.testbed.process import Command, Process
from pollbench.testbed.rig import Rig, program


class CoreTime:
    def __init__(
        self, rig: Rig, process: Process, cpus: Sequence[int], generator_cpus: Sequence[int]
    ) -> None:
        self._program = TalkingDut(rig, process, cpus, {})
        # Put before the arguments of each program whose time is to count.
        self.launcher = ("nsenter", f"--uts=/proc/{process.pid}/ns/uts")
        self.mark, self.stop = self._program.mark, self._program.stop
        self._columns = {"cpu_cores": ("busy", cpus), "dut_softirq_cores": ("softirq", cpus)}
        if generator_cpus:
            self._columns["gen_softirq_cores"] = ("softirq", generator_cpus)

    def read(self) -> Readings:
        shares = self._program.read().values
        return Readings(
            {
                column: sum(float(shares[f"dut_{clock}_{cpu}"] or 0) for cpu in cpus)
                for column, (clock, cpus) in self._columns.items()
            }
        )


@contextmanager
def core_time(rig: Rig, cpus: Sequence[int]) -> Iterator[CoreTime]:
    """On one machine it also shows how much softirq work lands on the generator's CPUs."""
    generator_cpus = () if rig.lab.cabled else rig.lab.generator.cores
    command = Command(
        ["unshare", "--uts", program(rig.dut, "coretime")], cpus=[*cpus, *generator_cpus]
    )
    with rig.dut.root.start("CPU meter", command) as process:
        yield CoreTime(rig, process, cpus, generator_cpus)

"""A DUT's CPU time, with the interrupts, softirqs and kernel threads on its CPUs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pollbench.analysis.store.records import Readings
from pollbench.testbed.duts.talking import TalkingDut
from pollbench.testbed.hosts.process import Command, Process
from pollbench.testbed.hosts.rig import Rig, program
from pollbench.testbed.trials.counts import required

# Handing a frame back takes a softirq on the CPU that forwarded it. Where the generator's CPUs
# have this many times more of them than the DUT's, the frames were forwarded there.
_SOFTIRQ_RATIO, _LEAST_SOFTIRQ_CORES = 20, 0.001
_ON_THE_SENDERS_CPU = (
    "the kernel did the DUT's work on the generator's CPU, where the two cannot be told apart; "
    "steer it to the DUT's CPU with RPS"
)


class CoreTime:
    # Set for a DUT that may leave the forwarding to the kernel, without saying where.
    may_use_the_kernel = False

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
        shares = self._program.read()
        cores = {
            column: sum(required(shares, f"dut_{clock}_{cpu}") for cpu in cpus)
            for column, (clock, cpus) in self._columns.items()
        }
        readings = Readings({**cores})
        elsewhere = cores.get("gen_softirq_cores", 0)
        if self.may_use_the_kernel and elsewhere > max(
            _LEAST_SOFTIRQ_CORES, _SOFTIRQ_RATIO * cores["dut_softirq_cores"]
        ):
            readings.set("cpu_cores", None, _ON_THE_SENDERS_CPU)
        return readings


@contextmanager
def core_time(rig: Rig, cpus: Sequence[int]) -> Iterator[CoreTime]:
    """On one machine it also shows how much softirq work lands on the generator's CPUs."""
    generator_cpus = () if rig.lab.cabled else rig.lab.generator.cores
    command = Command(
        ["unshare", "--uts", program(rig.dut, "coretime")], cpus=[*cpus, *generator_cpus]
    )
    with rig.dut.root.start("CPU meter", command) as process:
        yield CoreTime(rig, process, cpus, generator_cpus)

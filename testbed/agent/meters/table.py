"""The instruments, in the order in which their snapshots are taken."""

from pollbench.testbed.agent.meters import bmc, cpu, frequency, idle, interrupts, memory, perf, rapl
from pollbench.testbed.agent.meters.base import HostMeter

METERS: tuple[type[HostMeter], ...] = (
    cpu.Cores,
    cpu.Threads,
    rapl.Rapl,
    perf.CoreCounters,
    memory.Bandwidth,
    frequency.Frequency,
    frequency.BusyFrequency,
    idle.IdleStates,
    bmc.SystemPower,
    interrupts.Interrupts,
)

"""Which of the DUT's CPUs are hyper-threads of one core."""

from collections.abc import Collection, Iterable

from pollbench.testbed.agent import files
from pollbench.testbed.hosts.rig import Rig

_LISTS = "/sys/devices/system/cpu/cpu[0-9]*/topology/thread_siblings_list"


def _cpus(kernel_list: str) -> list[int]:
    spans = [[int(end) for end in span.split("-")] for span in kernel_list.split(",")]
    return [cpu for span in spans for cpu in range(span[0], span[-1] + 1)]


def pair_up(kernel_lists: Iterable[str], usable: Collection[int] | None) -> dict[int, int]:
    """For each CPU, the first other hyper-thread of its core that is usable (None: all are)."""
    return {
        cpu: sibling
        for threads in map(_cpus, kernel_lists)
        for cpu in threads
        for sibling in reversed(threads)
        if sibling != cpu and (usable is None or sibling in usable)
    }


def dut_siblings(rig: Rig) -> dict[int, int]:
    # A host of its own has isolated CPUs, which are outside any affinity and yet ours to use.
    shared = set(rig.facts[rig.dut.name]["allowed_cpus"]) - set(rig.lab.generator.cores)
    lists = rig.dut.call(files.read_matching, _LISTS).values()
    return pair_up(lists, None if rig.lab.cabled else shared)

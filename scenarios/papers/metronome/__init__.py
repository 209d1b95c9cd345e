"""The experiments and claims of the Metronome paper."""

from pollbench.scenarios.framework.study import Paper, Study
from pollbench.scenarios.papers.metronome import (
    applications,
    comparison,
    distribution,
    ramp,
    rings,
    sharing,
    sleeps,
    tuning,
)

_GROUPS = (sleeps, distribution, tuning, rings, ramp, comparison, sharing, applications)

PAPER = Paper(
    "Metronome",
    'Faltelli et al., "Metronome: adaptive and precise intermittent packet retrieval in DPDK", '
    "CoNEXT 2020.",
    [experiment for group in _GROUPS for experiment in group.EXPERIMENTS],
    [claim for group in _GROUPS for claim in group.CLAIMS],
)


class Metronome(Study):
    """The experiments of the Metronome paper, and a verdict on each of its claims."""

    name = "metronome"
    needs = "root for XDP and nice levels; a claim says what else it lacks"
    papers = (PAPER,)

"""The scenario `contention`: the paper's experiments and its claims."""

from pollbench.analysis.findings.claims import PaperClaim
from pollbench.scenarios.framework.study import Paper, Study
from pollbench.scenarios.papers.contention import checks, experiments

_TWO_SOCKETS = "two sockets"

CLAIMS = (
    PaperClaim(
        says="Monitoring is the most sensitive workload, the firewall the least, and redundancy "
        "elimination the most aggressive",
        published="MON drops by up to 27 %, FW by under 6 %; RE causes up to 27 %",
        rule="Averaged over the five competitors, MON drops more and FW less than each other "
        "workload. Averaged over the five targets, RE causes a larger drop than each other.",
        checks=(checks.sensitivity,),
        preconditions=(checks.CONTENDED,),
        figure="drop-pairs",
    ),
    PaperClaim(
        says="Flows contend for the cache more than for the memory controller",
        published="MON drops by 32 % against 6 %",
        rule="At the top of the synthetic ramp, MON drops more where only the cache is shared "
        "than where only the memory controller is.",
        checks=(checks.cache_over_memory,),
        preconditions=(checks.EITHER_CONTENDED,),
        needs=_TWO_SOCKETS,
        figure="drop-ramp-cache",
    ),
    PaperClaim(
        says="The drop rises fast with the competitors' reference rate, then flattens, whatever "
        "their kind",
        published="MON drops 20 points up to 50 M references/s and 5 more up to 100 M; 27 % "
        "beside RE and 24 % beside SYN at one rate",
        rule="MON loses more over the first half of the synthetic ramp than over the second. "
        "Each real competitor causes a drop within 3 points of synthetic ones at its rate.",
        checks=(checks.flattens, checks.kind_does_not_matter),
        preconditions=(checks.CONTENDED,),
        needs="perf counters, to compare kinds of competitor",
        figure="drop-ramp-both",
    ),
    PaperClaim(
        says="Profiles taken alone predict the drop in a mix",
        published="errors under 3 points; at most 1.26 in a mix of six flows",
        rule="The error is within 3 points for every pair of workloads and each flow of the mix "
        "of six, none of them used for profiling; and some drop is clearly above 3 %.",
        checks=(checks.pair_errors, checks.mixed_errors),
        preconditions=(checks.CONTENDED,),
        needs="six cores on one cache, for the mix of six",
        figure="predicted-drop",
    ),
    PaperClaim(
        says="Throttling holds a flow to its profiled rate",
        published="no more references per second than profiled",
        rule="A synthetic flow that turns harsher stays below 105 % of its profiled rate once "
        "throttled.",
        checks=(checks.throttling_holds,),
        preconditions=(checks.TURNS_HARSHER,),
        figure="throttled-competitor",
    ),
    PaperClaim(
        says="The best and the worst placement of flows differ little",
        published="at most 2 points of mean drop, for six MON and six FW flows",
        rule="The mean drops of any two placements of MON and FW flows are within 2 points.",
        checks=(checks.placement_matters_little,),
        preconditions=(checks.PLACED_FLOWS_CONTEND,),
        needs=_TWO_SOCKETS,
        figure="drop-placements",
    ),
)

PAPER = Paper(
    "Contention",
    'Dobrescu, Argyraki and Ratnasamy, "Toward Predictable Performance in Software '
    'Packet-Processing Platforms", NSDI 2012.',
    (
        experiments.Prediction,
        experiments.MixedWorkload,
        experiments.Resources,
        experiments.Throttling,
        experiments.Placements,
    ),
    CLAIMS,
)


class Contention(Study):
    """How much flows on different cores slow each other, and how well profiles predict it."""

    name = "contention"
    needs = "two CPUs; some claims take perf counters, six cores or two sockets"
    papers = (PAPER,)

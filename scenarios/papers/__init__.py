"""Every paper in one run and one report."""

from pollbench.scenarios.framework.study import Study
from pollbench.scenarios.papers import kernel_polling, mempool, metronome, tx_batching
from pollbench.scenarios.papers.contention import paper as contention


class Papers(Study):
    """Every experiment of the five papers that the lab can run, and a verdict on each claim."""

    name = "papers"
    needs = "root for the kernel's paths; a claim says what else it lacks"
    papers = (
        metronome.PAPER,
        tx_batching.PAPER,
        mempool.PAPER,
        contention.PAPER,
        kernel_polling.PAPER,
    )

from pollbench.scenarios.framework.base import Scenario
from pollbench.testbed.trials import slices


class Sweep(Scenario):
    """Every combination of the values given for any keys, with repeats interleaved."""

    name = "sweep"
    rank = 1
    parameters = (slices.PARAM,)

from pollbench.scenarios.base import Scenario


class Sweep(Scenario):
    """Every combination of the values given for any keys, with repeats interleaved."""

    name = "sweep"

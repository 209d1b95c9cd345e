from pollbench.scenarios.framework.base import Scenario


class Quickstart(Scenario):
    """Busy polling against Metronome and auto at three rates, in under a minute."""

    name = "quickstart"
    rank = 0
    defaults = {
        "policy": ["busy", "metronome", "auto"],
        "rate": ["10kpps", "100kpps", "1Mpps"],
        "duration": "250ms",
        "warmup": "50ms",
        "repeats": 5,
    }

from pollbench.scenarios.base import Scenario


class Quickstart(Scenario):
    """Busy polling against Metronome at four rates, in under a minute."""

    name = "quickstart"
    defaults = {
        "policy": ["busy", "metronome"],
        "rate": ["10kpps", "100kpps", "500kpps", "1Mpps"],
        "duration": "500ms",
        "warmup": "100ms",
        "repeats": 4,
    }

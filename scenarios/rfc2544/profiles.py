"""The keys of the RFC 2544 scenarios, and the two sets of defaults for them."""

from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.kinds import Choice, CommandLine, Count, Load, Percentage, Time
from pollbench.testbed.parameters.point import Param
from pollbench.testbed.search import throughput
from pollbench.testbed.trials.plan import Settings

SIZES = (64, 128, 256, 512, 1024, 1280, 1518)
PHASES = ("throughput", "latency", "loss", "back-to-back", "recovery", "reset")
_PROFILES: dict[str, dict[str, object]] = {
    "rfc": {
        "duration": "60s",
        "warmup": "2s",
        "drain": "2s",
        "rest": "5s",
        "repeats": 3,
        "latency_duration": "120s",
        "latency_repeats": 20,
        "burst_limit": "30s",
        "burst_step": 1,
        "burst_repeats": 50,
        "reset_duration": "60s",
    },
    "quick": {
        "duration": "1s",
        "warmup": "100ms",
        "drain": "200ms",
        "rest": "0s",
        "repeats": 3,
        "width": "1%",
        # A machine that isolates no core stalls now and then, which is not the DUT's doing.
        "verify": True,
        "latency_duration": "500ms",
        "latency_repeats": 5,
        "burst_limit": "100ms",
        "burst_step": 64,
        "burst_repeats": 3,
        "reset_duration": "4s",
    },
}
# Keys that follow `duration` or `repeats` when the user sets those.
_FOLLOWERS = {
    "latency_duration": "duration",
    "latency_repeats": "repeats",
    "burst_repeats": "repeats",
}

COMMON = (
    Param(
        "profile",
        Choice(*_PROFILES),
        None,
        "the RFC's durations, waits and repeats, or short ones; default: rfc on a lab of your own",
        "run",
    ),
    Param("rest", Time("0s", "10min"), None, "idle time before each trial; default: the profile's"),
    Param("phase", Choice(*PHASES), None, "set by the scenario: the test that a row belongs to"),
    *throughput.PARAMS,
)
KNOWN_THROUGHPUT = Param(
    "throughput", Load(), None, "a zero-loss throughput that you know, to skip the search for it"
)
LATENCY = (
    Param("latency_duration", Time("10ms", "24h"), None, "length of a latency trial"),
    Param("latency_repeats", Count(1, 1000), None, "latency trials per point", "run"),
)
LOSS = (Param("step", Percentage(), "10%", "of the ceiling, between the loss test's rates"),)
BACK_TO_BACK = (
    Param("burst_limit", Time("1ms", "10min"), None, "the longest burst that is tried"),
    Param("burst_step", Count(1, 10**6), None, "the resolution of a burst's length, in frames"),
    Param("burst_repeats", Count(1, 1000), None, "burst searches per point", "run"),
)
RESET = (
    Param("reset_duration", Time("1s", "1h"), None, "traffic time, which must span the reset"),
    Param("reset_command", CommandLine(), None, "run on the DUT; default: restart its software"),
)


def defaults(lab: Lab, given: Settings) -> dict[str, object]:
    (name,) = given.get("profile", ["rfc" if lab.kind == "remote" else "quick"])
    followers = {key: given[leader][0] for key, leader in _FOLLOWERS.items() if leader in given}
    return {"profile": name, **_PROFILES[str(name)], **followers}

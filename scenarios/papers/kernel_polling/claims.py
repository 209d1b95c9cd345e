"""The claims of Fujimoto et al. on KBP and EE-KBP, judged on the trials of `kernel-polling`."""

from collections.abc import Iterator
from functools import partial

from pollbench.analysis.findings.claims import Observation, PaperClaim, Precondition, above, below
from pollbench.analysis.findings.evidence import Evidence, NoDataError, only, settled
from pollbench.analysis.statistics.points import Repeats, select
from pollbench.analysis.statistics.stats import Estimate, mean_interval, paired_difference
from pollbench.scenarios.papers.fairness import not_on_veth

ROUND_TRIPS, THROUGHPUT = "kernel-round-trips", "kernel-throughput"
_WORST, _RATE = "latency_max_us", "throughput_pps"
_NEEDS_POWER = "the kbp module, cpufreq, C-states, and a BMC or RAPL"


def _interrupts(experiment: str) -> Precondition:
    why = "veth has no interrupt, and NAPI's work runs on the generator's CPU"
    return not_on_veth("frames arrive by a NIC's interrupt", experiment, why)


def _power(point: Repeats) -> str:
    """The paper's is the whole server's; the package's shows the same differences, if smaller."""
    return "system_watts" if point.samples("system_watts") else "package_watts"


def _idle(evidence: Evidence, configuration: str) -> list[Repeats]:
    return evidence.points(ROUND_TRIPS, configuration=configuration, rate="0")


def _loaded(evidence: Evidence, configuration: str) -> list[Repeats]:
    points = evidence.points(ROUND_TRIPS, configuration=configuration)
    if loaded := [point for point in points if point.parameters["rate"] != "0"]:
        return loaded
    raise NoDataError(f"this run has no valid trial of {configuration} under load")


def _over_conditions(
    evidence: Evidence, points: list[Repeats], bases: list[Repeats], column: str
) -> list[tuple[float, float]]:
    """For each repeat, the two sides' means over the rates and sizes that both have."""
    by_repeat: dict[object, list[tuple[float, float]]] = {}
    for point in points:
        alike = {key: point.parameters.get(key) for key in ("rate", "size")}
        for base in select(bases, **alike):
            evidence.need(column, point, base)
            for repeat, pair in point.pairs_by_repeat(base, column).items():
                by_repeat.setdefault(repeat, []).append(pair)
    # A repeat that lacks a condition would differ from the others for that reason alone.
    most = max(map(len, by_repeat.values()), default=0)
    return [
        (sum(a for a, _ in pairs) / most, sum(b for _, b in pairs) / most)
        for pairs in by_repeat.values()
        if len(pairs) == most
    ]


def _more(evidence: Evidence, points: list[Repeats], bases: list[Repeats], column: str) -> Estimate:
    pairs = _over_conditions(evidence, points, bases, column)
    return settled(paired_difference(pairs, evidence.confidence), column)


def _more_power(evidence: Evidence, points: list[Repeats], bases: list[Repeats]) -> Estimate:
    return _more(evidence, points, bases, _power(points[0]))


def _idle_power(evidence: Evidence) -> Iterator[Observation]:
    napi, kbp, ee_kbp = (_idle(evidence, name) for name in ("napi", "kbp", "ee-kbp"))
    spinning = _more_power(evidence, kbp, napi)
    yield above("KBP over NAPI", spinning, 0, "W", 11)
    margin_watts = abs(spinning.mean) / 2
    yield below("EE-KBP over NAPI", _more_power(evidence, ee_kbp, napi), margin_watts, "W", 0)


def _idle_power_of_cstates(evidence: Evidence) -> Observation:
    more = _more_power(evidence, _idle(evidence, "ee-kbp-no-cstates"), _idle(evidence, "ee-kbp"))
    return above("C-states off", more, 0, "W", 25)


def _saves(configuration: str, watts: float, evidence: Evidence) -> Observation:
    saved = _more_power(evidence, _loaded(evidence, "kbp"), _loaded(evidence, configuration))
    return above(f"saved by {configuration}", saved, 0, "W", watts)


def _worst_more(evidence: Evidence, configuration: str, base: str) -> Estimate:
    return _more(evidence, _loaded(evidence, configuration), _loaded(evidence, base), _WORST)


def _worst_of_napi(evidence: Evidence) -> Observation:
    return above("worst of NAPI over EE-KBP", _worst_more(evidence, "napi", "ee-kbp"), 0, "µs")


def _adds_little(configuration: str, base: str, us: float, evidence: Evidence) -> Observation:
    more = _worst_more(evidence, configuration, base)
    return below(f"worst of {configuration} over {base}", more, 1000, "µs", (0, us))


def _napi_in_milliseconds(evidence: Evidence) -> Observation:
    napi = _loaded(evidence, "napi")
    worst = (own for own, _ in _over_conditions(evidence, napi, napi, _WORST))
    found = settled(mean_interval(worst, evidence.confidence), _WORST)
    return above("worst of NAPI", found, 1000, "µs")


def _throughput_ratios(
    evidence: Evidence, configuration: str, base: str
) -> Iterator[tuple[str, Estimate]]:
    points = evidence.findings(THROUGHPUT, configuration=configuration)
    bases = evidence.findings(THROUGHPUT, configuration=base)
    for point in points:
        size = point.parameters["size"]
        ratio = evidence.ratio(point, only(select(bases, size=size)), _RATE)
        yield f"{configuration} over {base} at {size} B", ratio


def _faster(configuration: str, evidence: Evidence) -> Iterator[Observation]:
    for label, ratio in _throughput_ratios(evidence, configuration, "napi"):
        yield above(label, ratio, 1, published=(1.4, 3.1))


def _keeps_up(configuration: str, spinner: str, evidence: Evidence) -> Iterator[Observation]:
    for label, ratio in _throughput_ratios(evidence, configuration, spinner):
        yield above(label, ratio, 0.9, "%", (0.954, 1))


def _idle_cpu_of_relatives(evidence: Evidence) -> Observation:
    spinner, sleeper = (_idle(evidence, name) for name in ("threaded-busy-poll", "threaded"))
    more = _more(evidence, spinner, sleeper, "cpu_cores")
    return above("idle CPU of threaded-busy-poll over threaded", more, 0, "cores")


def _loaded_cpu_of_relatives(evidence: Evidence) -> Observation:
    spinner, sleeper = (_loaded(evidence, name) for name in ("threaded-busy-poll", "threaded"))
    more = _more(evidence, spinner, sleeper, "cpu_cores")
    return above("CPU that threaded saves against threaded-busy-poll", more, 0, "cores")


CLAIMS = (
    PaperClaim(
        says="When idle, EE-KBP draws as little power as NAPI; KBP, or turning C-states off, "
        "draws more",
        published="NAPI 170 W, KBP 181 W, EE-KBP 170 W; C-states off adds about 25 W (Fig. 8)",
        rule="With no traffic KBP draws more than NAPI, EE-KBP adds less than half of what KBP "
        "adds, and EE-KBP draws more with C-states off. Power is the system's, else the package's.",
        checks=(_idle_power, _idle_power_of_cstates),
        preconditions=(_interrupts(ROUND_TRIPS),),
        context=(_idle_cpu_of_relatives,),
        needs=_NEEDS_POWER,
        figure="kernel-idle",
    ),
    PaperClaim(
        says="Under load, EE-KBP draws less power than KBP",
        published="3 W less, and 5 to 7 W with frequency control (Figs. 9, 10)",
        rule="Averaged over the rates and sizes, EE-KBP draws less than KBP, with frequency "
        "control and without.",
        checks=(partial(_saves, "ee-kbp", 3), partial(_saves, "ee-kbp-frequency", 6)),
        preconditions=(_interrupts(ROUND_TRIPS),),
        context=(_loaded_cpu_of_relatives,),
        needs=_NEEDS_POWER,
        figure="kernel-cost",
    ),
    PaperClaim(
        says="NAPI's worst round trip is in milliseconds; EE-KBP's stays within microseconds of "
        "KBP's",
        published="at most 87 µs above KBP's; frequency control adds up to 260 µs, and reaches "
        "1.3 ms where interrupts are most frequent (Figs. 11 to 13)",
        rule="Averaged over the rates and sizes, NAPI's worst round trip is above EE-KBP's and "
        "above 1 ms. EE-KBP adds under 1 ms to KBP's, and frequency control under 1 ms to that.",
        checks=(
            _worst_of_napi,
            _napi_in_milliseconds,
            partial(_adds_little, "ee-kbp", "kbp", 87),
            partial(_adds_little, "ee-kbp-frequency", "ee-kbp", 260),
        ),
        preconditions=(_interrupts(ROUND_TRIPS),),
        context=(partial(_adds_little, "threaded", "threaded-busy-poll", 87),),
        needs="the kbp module, and cpufreq",
        figure="kernel-round-trip",
    ),
    PaperClaim(
        says="EE-KBP's RFC 2544 throughput is above NAPI's and close to KBP's",
        published="1.4 to 3.1 times NAPI's, and within 4.6 % of KBP's (Fig. 14)",
        rule="At every size, EE-KBP's zero-loss throughput is above NAPI's, and above 90 % of "
        "KBP's.",
        checks=(partial(_faster, "ee-kbp"), partial(_keeps_up, "ee-kbp", "kbp")),
        preconditions=(_interrupts(THROUGHPUT),),
        context=(
            partial(_faster, "threaded"),
            partial(_keeps_up, "threaded", "threaded-busy-poll"),
        ),
        needs="the kbp module",
        figure=THROUGHPUT,
    ),
)

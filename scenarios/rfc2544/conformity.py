"""Which of the RFC's requirements a run met, worked out from its stored trials and rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pollbench.analysis import units
from pollbench.analysis.statistics.points import Repeats
from pollbench.analysis.store.records import Findings, Trial
from pollbench.analysis.views import Row, Table, Value
from pollbench.scenarios.rfc2544.tables import notes, phase_points
from pollbench.testbed.parameters.c_parts import parts_of
from pollbench.testbed.parameters.traits import Trait

if TYPE_CHECKING:
    from pollbench.analysis.result import Result

MET, DEVIATED, NOT_APPLICABLE = "met", "deviated", "not applicable"


@dataclass(frozen=True)
class Requirement:
    section: str
    level: str
    text: str
    # None where it does not apply.
    met: bool | None
    # What was run.
    detail: str

    def row(self) -> Row:
        status = NOT_APPLICABLE if self.met is None else MET if self.met else DEVIATED
        return {
            "Section": self.section,
            "Level": self.level,
            "Requirement": self.text,
            "Status": status,
            "What was run": self.detail,
        }


@dataclass(frozen=True)
class _Run:
    result: "Result"
    trials: list[Trial]

    def of(self, phase: str) -> "_Run":
        return _Run(self.result, [t for t in self.trials if t.point["phase"] == phase])

    def values(self, key: str) -> list[Value]:
        return list(dict.fromkeys(trial.point[key] for trial in self.trials))

    def listed(self, key: str) -> str:
        return f"{key}={','.join(map(str, self.values(key)))}"

    def lasts(self, key: str, least_s: float) -> tuple[bool, str]:
        shortest_s = min(units.parse_seconds(str(value)) for value in self.values(key))
        return shortest_s >= least_s, f"{key} {units.format_seconds(shortest_s)}"

    def measured(self, phase: str, column: str) -> list[Repeats]:
        return [point for point in phase_points(self.result, phase) if point.samples(column)]

    def repeats(self, phase: str, column: str, least: int) -> tuple[bool | None, str]:
        counts = [len(point.samples(column)) for point in self.measured(phase, column)]
        if not counts:
            return None, "no point gave a figure"
        return min(counts) >= least, f"{min(counts)} at the point with fewest"

    def both_kinds_of_destination(self) -> tuple[bool, str]:
        kinds = {(t.point["destinations"], t.point["flows"] == 1) for t in self.trials}
        met = ("flows", True) in kinds and any(kind == "networks" for kind, _ in kinds)
        return met, f"{self.listed('flows')}, {self.listed('destinations')}"

    def searched(self) -> tuple[bool, str]:
        given = any(trial.point.get("throughput") for trial in self.trials)
        return not given, "a throughput that the user gave" if given else "searched for in this run"


def _general(run: _Run) -> Iterator[Requirement]:
    hashed = any(":" in name for name in run.result.manifest.hashes)
    detail = "the set-up has every setting, host facts and the programs' hashes"
    yield Requirement("7", "MUST", "Report the DUT's version and configuration", hashed, detail)
    detail = f"{run.listed('ip')}, {run.listed('protocol')}, stated in the set-up"
    yield Requirement("8", "MUST", "Report the frame formats", bool(run.values("ip")), detail)
    sizes = {size for size in run.values("size") if isinstance(size, int)}
    met = len(sizes) >= 5 and {64, 1518} <= sizes
    yield Requirement("9", "SHOULD", "Five sizes or more, with both ends", met, run.listed("size"))
    checks = ("gen_wrong_length", "gen_reordered", "gen_duplicates")
    met = all(name in trial.values for trial in run.trials for name in checks)
    text = "Count only test frames; check length, order and duplicates"
    yield Requirement("10", "SHOULD", text, met, run.listed("generator"))
    text = "One flow, and then destinations in 256 networks"
    yield Requirement("12", "SHOULD", text, *run.both_kinds_of_destination())
    bridges = {name for name, nf in parts_of("function").items() if Trait.BRIDGES in nf.traits}
    routes = not set(run.values("nf")) <= bridges or not run.values("nf")
    detail = (
        "static routes, and no routing update"
        if routes
        else f"nf={run.listed('nf')} does not route"
    )
    text = "A routing update opens each trial"
    yield Requirement("13", "MUST", text, False if routes else None, detail)
    met = 2 in run.values("directions")
    yield Requirement("14", "SHOULD", "Traffic in both directions", met, run.listed("directions"))
    yield Requirement("23", "SHOULD", "2 s of learning frames", *run.lasts("warmup", 2))
    met, detail = run.lasts("drain", 2)
    yield Requirement("23", "SHOULD", "2 s for frames still on their way", met, detail)
    yield Requirement("23", "SHOULD", "5 s of rest between trials", *run.lasts("rest", 5))


def _throughput(run: _Run) -> Iterator[Requirement]:
    rows = [row for point in run.measured("throughput", "throughput_pps") for row in point.rows]
    proofs = {row["trial"] for row in rows}
    final = _Run(run.result, [trial for trial in run.trials if trial.index in proofs])
    decided = final.lasts("duration", 60) if final.trials else (None, "no rate met a goal")
    yield Requirement("24", "SHOULD", "Decide on trials of 60 s or more", *decided)
    met = run.values("verify") == [False]
    detail = "one lossy trial fails a rate" if met else "a rate that lost frames had a second trial"
    yield Requirement("26.1", "MUST", "The top rate at which no frame is lost", met, detail)
    limits = {str(row["limited_by"]) for row in rows} - {"dut", "link"}
    detail = f"held down by: {', '.join(sorted(limits))}" if limits else "the DUT's or the link's"
    yield Requirement("26.1", "MUST", "Search up to the DUT's own limit", not limits, detail)


def _latency(run: _Run) -> Iterator[Requirement]:
    yield Requirement("26.2", "MUST", "Run at the throughput rate", *run.searched())
    yield Requirement("26.2", "SHOULD", "Trials of 120 s or more", *run.lasts("duration", 120))
    text = "Average 20 trials or more"
    yield Requirement("26.2", "MUST", text, *run.repeats("latency", "latency_mean_us", 20))
    methods = {str(trial.values.get("timestamp_method")) for trial in run.trials}
    met = all("hardware" in method for method in methods)
    detail = (
        "first bit in to first bit out (bit forwarding), on many frames of each trial"
        if met
        else "neither: software stamps include the generator's own send and receive paths"
    )
    yield Requirement("26.2", "MUST", "Use one of RFC 1242's definitions, and name it", met, detail)
    text = "The same destination, and new ones"
    yield Requirement("26.2", "SHOULD", text, *run.both_kinds_of_destination())


def _ends_clean(rows: Sequence[Row]) -> bool:
    return [row.get("loss_ratio") for row in rows[-2:]] == [0, 0]


def _loss(run: _Run) -> Iterator[Requirement]:
    yield Requirement("24", "SHOULD", "Loss trials of 60 s or more", *run.lasts("duration", 60))
    descents: dict[str, list[Row]] = {}
    keys = [key for key in (*run.result.parameters, "repeat") if key != "rate"]
    for row in run.result.findings.results:
        if row["phase"] == "loss":
            descents.setdefault(str([row[key] for key in keys]), []).append(row)
    full = sum(
        r[0]["rate"] == "100%" and r[0].get("loss_ratio") is not None for r in descents.values()
    )
    yield Requirement(
        "26.3",
        "SHOULD",
        "Start at line rate",
        full == len(descents),
        f"{full} of {len(descents)} series",
    )
    clean = sum(map(_ends_clean, descents.values()))
    text, detail = "Go down to two clean trials in a row", f"{clean} of {len(descents)} series"
    yield Requirement("26.3", "SHOULD", text, clean == len(descents), detail)
    met = all(units.parse_ratio(str(step)) <= 0.1 for step in run.values("step"))
    yield Requirement("26.3", "MUST", "Steps of 10 % or finer", met, run.listed("step"))


def _back_to_back(run: _Run) -> Iterator[Requirement]:
    section = "26.4, RFC 9004"
    yield Requirement(section, "MUST", "Measure the throughput first", *run.searched())
    rows = [row for point in run.measured("back-to-back", "burst_frames") for row in point.rows]
    slower = sum(row["note"] is not None for row in rows)
    detail = f"{slower} of {len(rows)} searches were slower"
    yield Requirement(section, "MUST", "Bursts at line rate", not slower if rows else None, detail)
    yield Requirement(section, "MUST", "2 s of quiet after a burst", *run.lasts("rest", 2))
    yield Requirement(section, "MUST", "Allow bursts of 30 s", *run.lasts("burst_limit", 30))
    text = "Average 50 searches or more"
    yield Requirement(section, "SHOULD", text, *run.repeats("back-to-back", "burst_frames", 50))


def _recovery(run: _Run) -> Iterator[Requirement]:
    yield Requirement("26.5", "SHOULD", "Measure the throughput first", *run.searched())
    yield Requirement("26.5", "SHOULD", "An overload of 60 s or more", *run.lasts("duration", 60))
    text = "Repeat and average"
    yield Requirement("26.5", "SHOULD", text, *run.repeats("recovery", "recovery_us", 2))


def _reset(run: _Run) -> Iterator[Requirement]:
    met, detail = run.searched()
    text, met = "The smallest frames, at the throughput rate", met and run.values("size") == [64]
    yield Requirement("26.6", "SHOULD", text, met, f"{run.listed('size')}; {detail}")
    kinds = [str(command or "a software restart") for command in run.values("reset_command")]
    text = "Software reset, hardware reset and a 10 s power cut"
    yield Requirement("26.6", "SHOULD", text, len(kinds) >= 3, ", ".join(kinds))


_TESTS: dict[str, tuple[str, Callable[[_Run], Iterator[Requirement]]]] = {
    "throughput": ("26.1", _throughput),
    "latency": ("26.2", _latency),
    "loss": ("26.3", _loss),
    "back-to-back": ("26.4", _back_to_back),
    "recovery": ("26.5", _recovery),
    "reset": ("26.6", _reset),
}


def requirements(result: "Result", phases: Sequence[str]) -> list[Requirement]:
    run = _Run(result, [trial for trial in result.records if trial.valid])
    listed = list(_general(run)) if run.trials else []
    for phase in phases:
        section, check = _TESTS[phase]
        points = phase_points(result, phase)
        failures = [str(row["invalid_reason"]) for point in points for row in point.invalid]
        if failures:
            text = f"Complete the {phase} test"
            listed.append(Requirement(section, "MUST", text, False, failures[0]))
        if run.of(phase).trials:
            listed += check(run.of(phase))
        elif not failures:
            why = str(notes(points[0])) if points else "no throughput was found to run it at"
            listed.append(Requirement(section, "", f"The {phase} test", None, why))
    return listed


def report(result: "Result", phases: Sequence[str]) -> Findings:
    listed = requirements(result, phases)
    missed = [item.level for item in listed if item.met is False]
    if not any(item.met for item in listed):
        sentence = "Nothing was measured, so RFC 2544 does not apply."
    elif "MUST" in missed:
        sentence = (
            f"This run is not compliant with RFC 2544: it deviates from {missed.count('MUST')} "
            f"MUST and {missed.count('SHOULD')} SHOULD requirements, which the report lists."
        )
    else:
        degree = f"conditionally ({len(missed)} SHOULD not met)" if missed else "unconditionally"
        sentence = f"The tests that were run comply with RFC 2544 {degree}."
    rows = [item.row() for item in listed]
    return Findings(
        [sentence], views=[Table(name="conformity", title="Conformity to RFC 2544", rows=rows)]
    )

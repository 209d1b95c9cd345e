"""What the RFC 2544 scenarios share: profiles, the trial's procedure, and the throughput search."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, ClassVar

from pollbench.analysis.errors import InputError
from pollbench.analysis.records import Findings, Readings
from pollbench.analysis.views import Row, View
from pollbench.scenarios.base import Scenario
from pollbench.scenarios.rfc2544 import profiles
from pollbench.testbed.bench import Bench
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.point import Param, Point
from pollbench.testbed.parts import GeneratorKind
from pollbench.testbed.plan import Plan, Settings
from pollbench.testbed.search import throughput
from pollbench.testbed.search.loads import SearchError
from pollbench.testbed.search.throughput import Throughput
from pollbench.testbed.traffic import Traffic, smallest_frame_bytes, traffic_of

if TYPE_CHECKING:
    from pollbench.analysis.result import Result
    from pollbench.testbed.runner import Run

# The zero-loss throughput of each point whose search succeeded.
Rates = dict[Point, Throughput]
# For estimates only: a search's trials, and their length as a share of a full one.
_SEARCH_TRIALS, _SEARCH_TRIAL_SHARE = 14, 0.4


@dataclass(frozen=True)
class Section:
    """One test's part of a report."""

    sentences: list[str] = field(default_factory=list)
    views: list[View] = field(default_factory=list)


@dataclass(frozen=True)
class Test:
    """One of the RFC's tests, beyond the throughput search."""

    phase: str
    # Adds its rows to `run.results`.
    run: Callable[["Run", Rates], None]
    report: Callable[["Result"], Section]
    # The length of each trial of one point.
    estimate_s: Callable[[Point], list[float]]
    parameters: Sequence[Param] = ()
    needs_throughput: bool = True
    # One of the generator's `features`.
    feature: str | None = None

    def suits(self, point: Point) -> bool:
        return (
            self.feature is None or self.feature in point.part("generator", GeneratorKind).features
        )


def trial_of(
    bench: Bench, point: Point, seed: int, adjust: Callable[[Traffic], Traffic] = lambda t: t
) -> Readings:
    """A trial as section 23 has it: rest, learning frames (the warm-up), traffic, stragglers."""
    time.sleep(point.seconds("rest"))
    full_drain = point["profile"] == "rfc"
    return bench.measure(point, seed, lambda t: adjust(replace(t, full_drain=full_drain)))


def overhead_s(point: Point) -> float:
    drain_s = point.seconds("drain") if point["profile"] == "rfc" else 0
    return point.seconds("rest") + point.seconds("warmup") + drain_s


def row_of(point: Point, phase: str, repeat: int, **values: object) -> Row:
    return {**point.replace(phase=phase), "repeat": repeat, **values}  # type: ignore[dict-item]


def fail(run: "Run", point: Point, phase: str, repeat: int, why: str, **keys: object) -> None:
    """The row keeps the failure in the report, and from passing a comparison as a missing point."""
    first_cause = why.splitlines()[0].partition(";")[0]
    row = row_of(point, phase, repeat, **keys, valid=False, invalid_reason=first_cause)
    run.results.append(row)
    run.failures.append(f"{run.plan.label(point)}: the {phase} test failed: {why}")


def usable(run: "Run", rates: Rates, test: Test) -> Iterator[Point]:
    """The points that a test can run at. The others get a row that says why not."""
    for point, rate in rates.items():
        if not test.suits(point):
            why = f"generator={point['generator']} cannot measure it"
        elif not rate.lower_pps:
            why = "the DUT has no zero-loss throughput"
        else:
            yield point
            continue
        run.results.append(row_of(point, test.phase, 0, note=why))


class Rfc2544Scenario(Scenario):
    # Run in order after the search.
    tests: ClassVar[Sequence[Test]] = ()
    # Whether the throughput is a finding, and so searched for in every repeat.
    reports_throughput: ClassVar[bool] = False
    defaults: ClassVar[Mapping[str, object]] = {"size": profiles.SIZES, "rate": "100%"}
    independent_keys = ("size",)
    kind = "search"

    def __init_subclass__(cls) -> None:
        own = [param for test in cls.tests for param in test.parameters]
        known = [profiles.KNOWN_THROUGHPUT] if cls._searches_once() else []
        cls.parameters = (*profiles.COMMON, *known, *own, *vars(cls).get("parameters", ()))

    @classmethod
    def _searches_once(cls) -> bool:
        return not cls.reports_throughput and any(test.needs_throughput for test in cls.tests)

    def defaults_for(self, lab: Lab, given: Settings) -> Mapping[str, object]:
        if "phase" in given:
            raise InputError("phase is set by the scenario", "Choose a test by its scenario.")
        keys = self.params()
        chosen = {k: v for k, v in profiles.defaults(lab, given).items() if k in keys}
        # IPv6 and TCP headers do not fit 64 bytes, so their smallest frame stands in for it.
        smallest = max(
            smallest_frame_bytes(int(str(ip)), str(protocol))
            for ip in given.get("ip", [4])
            for protocol in given.get("protocol", ["udp"])
        )
        sizes = self.defaults["size"]
        assert isinstance(sizes, tuple)
        return chosen | dict(self.defaults) | {"size": [max(size, smallest) for size in sizes]}

    def plan(self, lab: Lab, given: Mapping[str, object]) -> Plan:
        plan = super().plan(lab, given)
        for point in plan.points:
            throughput.validate(lab, point)
            if not self.reports_throughput and not all(test.suits(point) for test in self.tests):
                raise InputError(
                    f"generator={point['generator']} cannot run {self.title()}",
                    "Use generator=pollbench.",
                )
            if point.get("step") and not 0.001 <= point.ratio("step") <= 0.5:
                raise InputError(f"step: {point['step']} is out of range", "Give 0.1% to 50%.")
            if point.get("throughput") and not 0 < self._known_pps(lab, point) <= (
                throughput.ceiling_pps(lab, point)
            ):
                raise InputError(
                    f"throughput: {point['throughput']} is not a rate under the ceiling",
                    f"Give one above 0 and at most {point['rate']}.",
                )
        return plan

    @staticmethod
    def _known_pps(lab: Lab, point: Point) -> float:
        return round(traffic_of(point.replace(rate=point["throughput"]), lab, 0).rate_pps or 0)

    def _searches(self, point: Point) -> int:
        if self.reports_throughput:
            return point.integer("repeats")
        return int(self._searches_once() and not point["throughput"])

    def estimate_s(self, plan: Plan) -> Sequence[float]:
        lengths_s = []
        for point in plan.points:
            trial_s = point.seconds("duration") * _SEARCH_TRIAL_SHARE + overhead_s(point)
            lengths_s += [trial_s] * _SEARCH_TRIALS * self._searches(point)
            lengths_s += [length_s for test in self.tests for length_s in test.estimate_s(point)]
        return lengths_s

    def measure(self, bench: Bench, point: Point, seed: int) -> Readings:
        return trial_of(bench, point, seed)

    def _search(self, run: "Run") -> Rates:
        rates: Rates = {}
        for point, repeat in run.interleaved():
            if point.get("throughput"):
                known_pps, top_pps = (
                    self._known_pps(run.lab, point),
                    throughput.ceiling_pps(run.lab, point),
                )
                rates[point] = Throughput(0, known_pps, None, "dut", top_pps, None, True)
            if not self._searches(point) or (repeat and not self.reports_throughput):
                continue
            searched = point.replace(phase="throughput")
            if not self.reports_throughput:
                searched = searched.replace(loss="0%")
            try:
                found = throughput.find_throughput(run, searched, repeat)
            except SearchError as error:
                fail(run, searched, "throughput", repeat, str(error), goal="0%")
                continue
            run.results += [goal.row(run.lab, searched, repeat) for goal in found]
            # The later tests must not overload the DUT, so they take the lowest of the repeats.
            rates[point] = min(found[0], rates.get(point, found[0]), key=lambda t: t.lower_pps)
        return rates

    def run(self, run: "Run") -> None:
        rates = self._search(run)
        for test in self.tests:
            test.run(run, rates)

    def conclude(self, result: "Result") -> Findings:
        from pollbench.scenarios.rfc2544 import conformity, throughput_report

        searched = throughput_report.report(result, headline=self.reports_throughput)
        own = [test.report(result) for test in self.tests]
        phases = ["throughput"] * self.reports_throughput + [test.phase for test in self.tests]
        sections = [searched, *own] if self.reports_throughput else [*own, searched]
        sections.append(conformity.report(result, phases))
        return Findings(
            summary=[sentence for section in sections for sentence in section.sentences],
            results=result.findings.results,
            views=[view for section in sections for view in section.views],
        )

"""What the RFC 2544 scenarios share: profiles, the trial's procedure, and the throughput search."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

from pollbench.analysis.errors import InputError
from pollbench.analysis.store.records import Findings, Readings
from pollbench.analysis.views import Row
from pollbench.scenarios.framework.experiment import Composite, Experiment, Prepared
from pollbench.scenarios.rfc2544 import profiles
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.parts import GeneratorKind
from pollbench.testbed.search import throughput
from pollbench.testbed.search.loads import SearchError
from pollbench.testbed.search.throughput import Throughput
from pollbench.testbed.traffic import Traffic, addresses, smallest_frame_bytes, traffic_of
from pollbench.testbed.trials.bench import Bench
from pollbench.testbed.trials.plan import Plan, Settings

if TYPE_CHECKING:
    from pollbench.analysis.result import Result
    from pollbench.testbed.trials.runner import Run

# The zero-loss throughput of each point whose search succeeded.
Rates = dict[Point, Throughput]
# For estimates only: a search's trials, and their length as a share of a full one.
_SEARCH_TRIALS, _SEARCH_TRIAL_SHARE = 14, 0.4


class Test(Experiment):
    """One of the RFC's tests. Its `name` is the column `phase`, and all have the same points."""

    needs_throughput: ClassVar[bool] = True
    # One of the generator's `features`.
    feature: ClassVar[str | None] = None

    def __init__(self, rates: Rates) -> None:
        """The search fills in `rates` for the tests that follow it."""
        self.rates = rates

    @classmethod
    def suits(cls, point: Point) -> bool:
        return cls.feature in (None, *point.part("generator", GeneratorKind).features)

    def trials_s(self, point: Point) -> list[float]:
        """The expected length of each trial of one point."""
        raise NotImplementedError

    def estimate_s(self, plan: Plan) -> Sequence[float]:
        return [length_s for point in plan.points for length_s in self.trials_s(point)]

    def usable(self, run: "Run", points: Iterable[Point] | None = None) -> Iterator[Point]:
        """The points that it can run at. The others get a row that says why not."""
        for point in self.rates if points is None else points:
            if not self.suits(point):
                why = f"generator={point['generator']} cannot measure it"
            elif not self.rates[point].lower_pps:
                why = "the DUT has no zero-loss throughput"
            else:
                yield point
                continue
            run.results.append(row_of(point, self.name, 0, note=why))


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


def _known_pps(lab: Lab, point: Point) -> float:
    return round(traffic_of(point.replace(rate=point["throughput"]), lab, 0).rate_pps or 0)


class _ThroughputSearch(Test):
    """Section 26.1. As a finding it is made in every repeat, and for the other tests once."""

    name = "throughput"

    def __init__(self, rates: Rates, *, reported: bool) -> None:
        self.rates, self._reported = rates, reported

    def trials_s(self, point: Point) -> list[float]:
        searches = point.integer("repeats") if self._reported else not point["throughput"]
        trial_s = point.seconds("duration") * _SEARCH_TRIAL_SHARE + overhead_s(point)
        return [trial_s] * _SEARCH_TRIALS * searches

    def run(self, run: "Run") -> None:
        rates = self.rates
        for point, repeat in run.interleaved():
            if point.get("throughput"):
                known_pps = _known_pps(run.lab, point)
                top_pps = throughput.ceiling_pps(run.lab, point)
                rates[point] = Throughput(0, known_pps, None, "dut", top_pps, None, True)
            if point.get("throughput") or (repeat and not self._reported):
                continue
            searched = point.replace(
                phase="throughput", loss=point["loss"] if self._reported else "0%"
            )
            try:
                found = throughput.find_throughput(run, searched, repeat)
            except SearchError as error:
                fail(run, searched, "throughput", repeat, str(error), goal="0%")
                continue
            run.results += [goal.row(run.lab, searched, repeat) for goal in found]
            # The later tests must not overload the DUT, so they take the lowest of the repeats.
            rates[point] = min(found[0], rates.get(point, found[0]), key=lambda t: t.lower_pps)


class Rfc2544Scenario(Composite):
    # Run in order after the search.
    tests: ClassVar[Sequence[type[Test]]] = ()
    # Whether the throughput is a finding, and so searched for in every repeat.
    reports_throughput: ClassVar[bool] = False
    defaults: ClassVar[Mapping[str, object]] = {"size": profiles.SIZES, "rate": "100%"}
    independent_keys = ("size",)
    kind = "search"

    def __init_subclass__(cls) -> None:
        own = cls.experiment_keys()
        known = [profiles.KNOWN_THROUGHPUT] if cls._searches_once() else []
        cls.parameters = (*profiles.COMMON, *known, *own, *vars(cls).get("parameters", ()))

    @classmethod
    def experiments(cls) -> dict[str, type[Experiment]]:
        return {test.name: test for test in cls.tests}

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
            smallest_frame_bytes(int(str(ip)), str(protocol), addresses.added_bytes(vlan, vxlan))
            for ip in given.get("ip", [addresses.ip_version(given)])
            for protocol in given.get("protocol", ["udp"])
            for vlan in given.get("vlan", [None])
            for vxlan in given.get("vxlan", [None])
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
            if point.get("throughput") and not 0 < _known_pps(lab, point) <= (
                throughput.ceiling_pps(lab, point)
            ):
                raise InputError(
                    f"throughput: {point['throughput']} is not a rate under the ceiling",
                    f"Give one above 0 and at most {point['rate']}.",
                )
        return plan

    def programme(self, plan: Plan) -> Sequence[Prepared]:
        rates: Rates = {}
        tests = [test(rates) for test in self.tests]
        if self.reports_throughput or self._searches_once():
            tests.insert(0, _ThroughputSearch(rates, reported=self.reports_throughput))
        return [Prepared(test, [plan]) for test in tests]

    def measure(self, bench: Bench, point: Point, seed: int) -> Readings:
        return trial_of(bench, point, seed)

    def conclude(self, result: "Result") -> Findings:
        from pollbench.scenarios.rfc2544 import conformity, throughput_report

        searched = throughput_report.report(result, headline=self.reports_throughput)
        own = [test({}).conclude(result) for test in self.tests]
        phases = ["throughput"] * self.reports_throughput + list(self.experiments())
        parts = [searched, *own] if self.reports_throughput else [*own, searched]
        parts.append(conformity.report(result, phases))
        summary = [sentence for part in parts for sentence in part.summary]
        return Findings(
            summary=summary,
            answer=" ".join(dict.fromkeys([*summary[:1], *parts[-1].summary])),
            results=result.findings.results,
            views=[view for part in parts for view in part.views],
        )

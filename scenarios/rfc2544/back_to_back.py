"""Section 26.4 as RFC 9004 updates it: the longest burst without loss, and the buffer time."""

from dataclasses import replace
from statistics import stdev
from typing import TYPE_CHECKING

from pollbench.analysis.store.records import Findings, Readings
from pollbench.analysis.views import Plot
from pollbench.scenarios.rfc2544 import profiles
from pollbench.scenarios.rfc2544.base import Test, fail, overhead_s, row_of, trial_of
from pollbench.scenarios.rfc2544.tables import mean_of, phase_points, table
from pollbench.testbed.parameters.kinds import Count
from pollbench.testbed.parameters.point import Param, Point
from pollbench.testbed.search.bisection import bisect
from pollbench.testbed.search.loads import Loads, SearchError
from pollbench.testbed.search.throughput import Throughput, line_rate_pps
from pollbench.testbed.trials.bench import Bench

if TYPE_CHECKING:
    from pollbench.analysis.result import Result
    from pollbench.testbed.trials.runner import Run

# A burst that is hardly faster than the throughput would say little about a buffer.
_LEAST_OVERLOAD = 1.05
# A stall of microseconds spoils a short burst, so a rate that was held once gets many attempts.
_ROUNDS = 15
_BURST = Param("burst", Count(1, 10**12), None, "set by the search: a trial's frames")


def _burst_trial(bench: Bench, point: Point, seed: int) -> Readings:
    # A warm-up at the burst's rate would fill the very buffer that is being measured.
    count = point.integer("burst")
    return trial_of(bench, point, seed, lambda t: replace(t, count=count, warmup_s=0))


def _search(run: "Run", point: Point, repeat: int, rate: Throughput) -> dict[str, object]:
    loads, bursting = Loads(run, repeat, _ROUNDS), point.replace(phase="back-to-back")

    def longest(burst_pps: float) -> tuple[int | None, int | None]:
        def lossless(count: int) -> bool:
            return any(
                loads.trial(bursting.replace(burst=count), burst_pps, _burst_trial).number(
                    "loss_ratio"
                )
                == 0
                for _ in range(2 if point["verify"] else 1)
            )

        most = max(round(burst_pps * point.seconds("burst_limit")), 2)
        return bisect(lossless, 1, most, lambda _: point.integer("burst_step"))

    floor_pps = rate.lower_pps * _LEAST_OVERLOAD
    (passed, failed), burst_pps = loads.under_ceiling(floor_pps, rate.ceiling_pps, longest)
    implied_s = (passed or 0) / burst_pps
    line_pps = line_rate_pps(run.lab, point, loads.trials[-1].number("mean_frame_bytes"))
    below_line_rate = burst_pps < round(line_pps)
    return {
        "burst_frames": passed or 0,
        "at_least": failed is None,
        "limited_by": "dut" if failed else "burst_limit",
        "burst_rate_pps": burst_pps,
        "line_rate_pps": line_pps,
        "implied_buffer_us": implied_s * 1e6,
        "corrected_buffer_us": implied_s * (1 - rate.lower_pps / burst_pps) * 1e6,
        "note": "bursts below line rate" if below_line_rate else None,
    }


class BackToBack(Test):
    name = "back-to-back"
    parameters = (*profiles.BACK_TO_BACK, _BURST)
    feature = "count"

    def run(self, run: "Run") -> None:
        points = []
        for point in self.usable(run):
            rate = self.rates[point]
            if rate.limited_by == "dut" and rate.lower_pps * _LEAST_OVERLOAD < rate.ceiling_pps:
                points.append(point)
            else:
                note = "no burst can overload it: its throughput is at the test's top rate"
                run.results.append(row_of(point, "back-to-back", 0, note=note))
        for point, repeat in run.interleaved(points, run.plan.points[0].integer("burst_repeats")):
            try:
                run.results.append(
                    row_of(
                        point,
                        "back-to-back",
                        repeat,
                        **_search(run, point, repeat, self.rates[point]),
                    )
                )
            except SearchError as error:
                fail(run, point, "back-to-back", repeat, str(error))

    def conclude(self, result: "Result") -> Findings:
        points = phase_points(result, "back-to-back")
        if not points:
            return Findings()
        name = "burst_frames"
        spread = {
            "Min": lambda p: min(p.samples(name), default=None),
            "Max": lambda p: max(p.samples(name), default=None),
            "SD": lambda p: round(stdev(p.samples(name)), 1) if p.samples(name)[1:] else None,
        }
        columns = (
            mean_of(points, name)
            | (spread if any(point.samples(name) for point in points) else {})
            | mean_of(points, "burst_rate_pps", "Rate")
            | mean_of(points, "implied_buffer_us", "Implied")
            | mean_of(points, "corrected_buffer_us", "Corrected")
        )
        first = points[0].parameters
        note = (
            f"Each repeat is one bisection from 1 frame to {first['burst_limit']} of frames, in "
            f"steps of {first['burst_step']}, {'with' if first['verify'] else 'without'} loss "
            "verification. The implied buffer time is the burst's length in time; the corrected "
            "one leaves out the frames that the DUT forwarded meanwhile."
        )
        plot = Plot(
            name="back-to-back",
            title="Longest burst without loss by frame size",
            table="results",
            where={"phase": "back-to-back"},
            x="size",
            y=[name, "corrected_buffer_us"],
        )
        return Findings(
            views=[
                table("back-to-back", "Back-to-back frames", points, name, columns, note=note),
                plot,
            ]
        )

    def trials_s(self, point: Point) -> list[float]:
        # Bursts halve as the search goes, so that together they last about twice the limit.
        steps = 20
        trial_s = 2 * point.seconds("burst_limit") / steps + overhead_s(point)
        return [trial_s] * steps * point.integer("burst_repeats")

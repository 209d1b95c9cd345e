"""The throughput search on a lab: the highest rate that meets each loss goal."""

from dataclasses import dataclass, replace
from statistics import fmean
from typing import TYPE_CHECKING

from pollbench.analysis import units
from pollbench.analysis.errors import InputError
from pollbench.analysis.store.records import Trial
from pollbench.analysis.views import Row
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.kinds import Choice, Flag, Percentage
from pollbench.testbed.parameters.point import Param, Point
from pollbench.testbed.parameters.traits import Trait
from pollbench.testbed.search import bisection, mlr
from pollbench.testbed.search.loads import Loads
from pollbench.testbed.search.spec import Bounds, Method, SearchSpec
from pollbench.testbed.traffic import SHAPED_PATTERNS, traffic_of

if TYPE_CHECKING:
    from pollbench.testbed.trials.runner import Run

METHODS: dict[str, Method] = {"mlrsearch": mlr.search, "bisection": bisection.search}
# A scenario that searches adds these to its parameters.
PARAMS = (
    Param("search", Choice(*METHODS), "mlrsearch", "how the throughput is searched for"),
    Param("loss", Percentage(), "0.5%", "a tolerated loss, searched for beside zero loss"),
    Param("width", Percentage(), "0.5%", "how close the two bounds must be"),
    Param("verify", Flag(), False, "give a rate that lost frames a second trial"),
)
_FLOOR_PPS = 1000
# For estimates only.
TRIALS_PER_SEARCH = 9
# Copied from the trial that set the lower bound.
_BESIDE = (
    "cpu_cores",
    "package_watts",
    "system_watts",
    "joules_per_mpacket",
    "latency_p50_us",
    "latency_p99_us",
)


def line_rate_pps(lab: Lab, point: Point, frame_bytes: float | None = None) -> float:
    """Over all directions. For a capture, give the mean size of the frames that were sent."""
    frame_bytes = frame_bytes or fmean(point.frame_sizes)
    return units.line_rate_pps(lab.line_rate_bps, frame_bytes) * point.integer("directions")


def ceiling_pps(lab: Lab, point: Point) -> float:
    """The point's rate, which a search never exceeds."""
    return round(traffic_of(point, lab, seed=0).rate_pps or line_rate_pps(lab, point))


def validate(lab: Lab, point: Point) -> None:
    if point.has("link", Trait.NO_GENERATOR):
        cause = f"a search needs a generator, and link={point['link']} has none"
        raise InputError(cause, "Use another.")
    if point["rate"] == "capture":
        raise InputError("a search sets the rate itself", "Give its ceiling in pps as `rate`.")
    if point["rate"] == "0" or ceiling_pps(lab, point) < 2 * _FLOOR_PPS:
        raise InputError("rate: the search's ceiling is too low", "Give 2kpps or more.")
    if not 1e-4 <= point.ratio("width") <= 0.5:
        raise InputError(f"width: {point['width']} is out of range", "Give 0.01% to 50%.")
    if point.ratio("loss") > 0.5:
        raise InputError(f"loss: {point['loss']} is out of range", "Give 0% to 50%.")
    if point["pcap"] and point["rate"] == "max":
        raise InputError("rate: a search with a capture needs a ceiling", "Give the rate in pps.")
    if point["pattern"] in SHAPED_PATTERNS:
        raise InputError("a search needs a steady load", f"Leave pattern={point['pattern']} out.")


@dataclass(frozen=True)
class Throughput:
    goal: float
    # 0 if the goal was missed even at the search's floor.
    lower_pps: float
    upper_pps: float | None
    # "dut"; or, for a figure that is only "at least", "generator", "link" or "ceiling".
    limited_by: str
    # The highest rate that the search could try.
    ceiling_pps: float
    # The full-length trial that met the goal at the lower bound.
    trial: Trial | None
    anything_forwarded: bool
    # Of a capture's frames, as they were sent.
    mean_frame_bytes: float | None = None

    def row(self, lab: Lab, point: Point, repeat: int) -> Row:
        """For the table `results`."""
        line_pps = line_rate_pps(lab, point, self.mean_frame_bytes)
        share = self.lower_pps / line_pps
        return {
            **point,
            "repeat": repeat,
            "goal": units.format_ratio(self.goal),
            "throughput_pps": self.lower_pps,
            "upper_bound_pps": self.upper_pps,
            "at_least": self.limited_by != "dut",
            "limited_by": self.limited_by,
            "throughput_bps": share * lab.line_rate_bps * point.integer("directions"),
            "line_rate_pps": line_pps,
            "line_rate_share": share,
            "forwards": self.anything_forwarded,
            "trial": self.trial.index if self.trial else None,
            "budget_met": self.trial.values.get("budget_met") if self.trial else None,
            **{name: self.trial.number(name) if self.trial else None for name in _BESIDE},
        }


def _proof(loads: Loads, goal: float, rate_pps: float, duration: str) -> Trial:
    return next(
        trial
        for trial in reversed(loads.trials)
        if (trial.number("rate_pps"), trial.point["duration"]) == (round(rate_pps), duration)
        and _loss_ratio(trial) <= goal
    )


def _loss_ratio(trial: Trial) -> float:
    loss_ratio = trial.number("loss_ratio")
    assert loss_ratio is not None, "a valid trial above the floor has sent frames"
    return loss_ratio


def _carried_pps(trial: Trial, rate_pps: float) -> float:
    """A valid trial may fall a little short of its rate, and proves only what it sent."""
    sent, intended = trial.number("sent"), trial.number("gen_intended")
    return round(rate_pps) * (min(sent / intended, 1) if sent and intended else 1)


def find_throughput(run: "Run", point: Point, repeat: int) -> list[Throughput]:
    """One search: zero loss first, then the point's `loss` if it has one. Raises SearchError."""
    loads, asked_pps = Loads(run, repeat), ceiling_pps(run.lab, point)
    goals = tuple(dict.fromkeys((0.0, point.ratio("loss"))))
    duration_s = point.seconds("duration")
    spec = SearchSpec(
        _FLOOR_PPS, asked_pps, goals, point.ratio("width"), duration_s, bool(point["verify"])
    )

    def try_rate(rate_pps: float, trial_s: float) -> float:
        timed = point if trial_s >= duration_s else point.replace(duration=f"{trial_s:.3f}s")
        return _loss_ratio(loads.trial(timed, rate_pps))

    def search(ceiling: float) -> dict[float, Bounds]:
        return METHODS[point.text("search")](replace(spec, ceiling_pps=ceiling), try_rate)

    found, held_pps = loads.under_ceiling(_FLOOR_PPS, asked_pps, search)
    frame_bytes = max(loads.trials, key=lambda t: t.number("sent") or 0).number("mean_frame_bytes")
    line_pps = line_rate_pps(run.lab, point, frame_bytes)
    if held_pps < asked_pps:
        limit = "generator"
    else:
        limit = "link" if asked_pps >= round(line_pps) else "ceiling"
    forwarded = any(trial.number("received") for trial in loads.trials)
    results = []
    for goal, bounds in found.items():
        lower_pps, trial = 0.0, None
        if bounds.lower_pps is not None:
            trial = _proof(loads, goal, bounds.lower_pps, point.text("duration"))
            lower_pps = _carried_pps(trial, bounds.lower_pps)
        upper_pps = None if bounds.upper_pps is None else round(bounds.upper_pps)
        limited_by = limit if upper_pps is None else "dut"
        results.append(
            Throughput(
                goal, lower_pps, upper_pps, limited_by, held_pps, trial, forwarded, frame_bytes
            )
        )
    return results

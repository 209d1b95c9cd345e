"""A run of profile `paper` on a lab that has everything, with numbers like the published ones."""

from dataclasses import replace

from pollbench.analysis.columns import quantity
from pollbench.analysis.store.histogram import Histogram
from pollbench.analysis.store.records import Readings
from pollbench.scenarios.framework.experiment import prepare
from pollbench.scenarios.framework.scale import Scale
from pollbench.scenarios.papers.metronome import Metronome
from pollbench.scenarios.papers.metronome.ramp import add_ramp_columns
from pollbench.testbed.lab import Lab, Node
from tests.analysis.made_up import write_run

_NODE = Node("dut", tuple(range(1, 7)), ("0000:01:00.0", "0000:01:00.1"), ferret="/opt/ferret")
LAB = Lab("remote", _NODE, replace(_NODE, name="generator"))
_LATE_US = {"nanosleep": 58, "nanosleep-precise": 6, "hr_sleep": 4}


def prepared(lab=LAB, profile="paper"):
    kinds = Metronome.experiments()
    return {name: prepare(kind(), lab, Scale(profile), {}) for name, kind in kinds.items()}


def independent_vacations(threads, timeout_us, count=400):
    """Quantiles of the first of `threads` - 1 uniform wake-ups."""
    shares = ((i + 0.5) / count for i in range(count))
    return Histogram.of((1e3 * timeout_us * (1 - s ** (1 / (threads - 1))), 1) for s in shares)


def ramp_readings(follows=True):
    t_s = [i / 2 for i in range(120)]
    load = [1 - abs(t / 30 - 1) for t in t_s]
    seen = load if follows else [0.5] * len(load)
    series = {
        "traffic": {"t_s": t_s, "offered_pps": [14e6 * x for x in load]},
        "cpu": {"t_s": t_s, "cpu_cores": [0.2 + 0.4 * x for x in seen]},
        "metronome_q0": {
            "t_s": t_s,
            "rho": [x / 2 for x in seen],
            "short_sleep_us": [30 - 13 * x for x in seen],
        },
    }
    readings = Readings(series=series)
    add_ramp_columns(readings, 60)
    return readings


def _amount(point, key):
    return (quantity(point[key]) or (0,))[0]


def _sleeping(point):
    late_us = _LATE_US[point["sleep"]]
    return {
        "sleep_mean_us": _amount(point, "sleep_time") + late_us,
        "overshoot_us": late_us,
        "cpu_per_sleep_us": 2 + late_us / 50,
        "package_per_sleep_joules": 2e-5 * (_amount(point, "sleep_time") + late_us),
    }


def _forwarding(point):
    load = _amount(point, "rate") / 14.88e6
    values = {"cpu_cores": 1, "latency_p50_us": 7, "loss_ratio": 0, "rx_pps": 5.61e6}
    if point["dut"] == "xdp":
        values["cpu_cores"] = 4 * load
    elif point["policy"] == "metronome":
        target_us, long_us = _amount(point, "vacation"), _amount(point, "long_timeout") or 500
        values |= {
            "cpu_cores": 0.4 * load + 1 / target_us + 50 / long_us,
            "latency_p50_us": target_us + point["threads"],
            "vacation_mean_us": 1.5 * target_us + 4,
            "busy_period_mean_us": 1.5 * target_us + 4,
            "failed_lock_share": point["threads"] * 5 / long_us,
            "loss_ratio": 0.05 * (point["sleep"] == "nanosleep"),
            "model_distance_share": 0.03,
            "miscounted_frames": 0,
        }
    values["lost_per_burst_frames"] = 3e4 * (point["dut"] == "xdp")
    values["package_watts"] = 22 if point["policy"] == "metronome" and not load else 30
    if point["corunner"]:
        busy = point["policy"] == "busy"
        values |= {"corunner_slowdown": 2.9 if busy else 1.1, "loss_ratio": 0.5 * busy}
        values["loss_ratio"] += 0.46 * (not busy and point["cores"] == 1)
        values["corunner_cpu_cores"] = 0.5
    return values


def _measure(point, rng):
    readings = ramp_readings() if point["pattern"] == "ramp" else Readings()
    values = readings.values | (_forwarding(point) if point["dut"] else _sleeping(point))
    readings.values = {name: value * rng.gauss(1, 0.002) for name, value in values.items()}
    readings.values |= {"time_factor": 1, "full_rate_pps": 14.88e6, "window_s": 60}
    readings.values |= {"timer_slack_us": 50, "rate_pps": _amount(point, "rate")}
    if point["policy"] == "metronome":
        readings.values |= {
            "dut_threads": point["threads"],
            "dut_vacation_us": _amount(point, "vacation"),
            "dut_long_timeout_us": _amount(point, "long_timeout"),
            "dut_sleep_overshoot_us": 4,
        }
    if point["timeouts"] == "equal":
        readings.histograms["vacation"] = independent_vacations(point["threads"], 54)
    return readings


def write_published_run(folder):
    points = [
        {"experiment": name, **point} for name, p in prepared().items() for point in p.plan.points
    ]
    return write_run(
        folder, points, _measure, repeats=3, findings=None, lab=[LAB.describe()], lab_kind="remote"
    )

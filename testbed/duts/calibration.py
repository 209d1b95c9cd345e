"""What a sleep and a wake-up cost on the DUT: measured once, stored, and given to every start.

Policies derive their settings from these costs, so two starts are the same set-up only if they
have the same ones.
"""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from statistics import median_low

from pollbench.analysis.columns import digits
from pollbench.analysis.errors import InputError, LabError
from pollbench.analysis.store.disturbance import DISTURBING_CORES
from pollbench.analysis.store.records import JOURNAL_FILE, Readings, Trial
from pollbench.testbed.agent import files
from pollbench.testbed.hosts.connection import ConnectionLostError
from pollbench.testbed.hosts.process import Command
from pollbench.testbed.hosts.rig import Rig, program
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.parameters.traits import Trait

# In the order of the variable.
COLUMNS = ("dut_sleep_cost_us", "dut_sleep_overshoot_us", "dut_wake_cost_us", "dut_wake_latency_us")
VARIABLE = "POLLBENCH_WAIT_COSTS_NS"
# Names another folder for the store, on the DUT.
STORE_VARIABLE = "POLLBENCH_CALIBRATIONS"

# Raise it when the way of measuring changes.
_METHOD = 1
_DECISIVE_FACTS = ("cpu_model", "microcode", "smt", "kernel", "boot_line", "clocksource", "power")
# About a second, which is as long as a virtual machine's noise remembers; and a glance.
_ROUNDS, _GLANCE_ROUNDS = 101, 5
_DEADLINE_S = 30
# A stored cost is doubted when the host is this many times off it, and by this much.
_DRIFT_FACTOR, _DRIFT_US = 2, 5

Costs = Mapping[str, float]
# By run, path in the store and source. A run's later rigs must not measure: they could get
# other costs, and the DUT of an earlier one may be busy on the same CPU.
_settled: dict[tuple[str, str, str], tuple[Costs, list[str]]] = {}


@dataclass(frozen=True)
class _Measurement:
    costs_us: dict[str, float]
    # What other programs and the hypervisor took of the CPU meanwhile.
    other_cores: float | None
    measured_at: str
    run_id: str

    @property
    def disturbed(self) -> bool:
        """A CPU that never goes idle wakes several times faster than one that does."""
        return self.other_cores is not None and self.other_cores > DISTURBING_CORES


def need_sleep_service(rig: Rig, point: Point) -> None:
    if point["sleep"] == "hr_sleep" and not rig.dut.call(files.exists, "/dev/hr_sleep"):
        raise LabError(
            f"the hr_sleep module is not loaded on {rig.dut.name}",
            "Add hr_sleep to pollbench_kernel_modules in an inventory, and provision.",
        )


def _measure(rig: Rig, point: Point, rounds: int) -> _Measurement | None:
    """None if the lab's build is too old to do it."""
    # The module's device may be open only to root, which the DUT is on these links.
    as_root = point["sleep"] == "hr_sleep" and point.has("link", Trait.PRIVILEGED)
    host = rig.dut.root if as_root else rig.dut
    try:
        path = program(host, "sleep")
    except LabError:
        if not point.get("build"):
            raise
        path = program(host, "sleep", point.text("build"))
    argv = [path, f"--sleep={point['sleep']}", f"--calibrate={rounds}"]
    with host.start("calibration", Command(argv, cpus=rig.lab.dut.cores[:1])) as process:
        try:
            found = Readings.from_json(process.expect("ready", rig.deadline_s(_DEADLINE_S)), "dut_")
        except InputError:
            return None
    return _Measurement(
        {column: float(str(found.values[column])) for column in COLUMNS},
        found.number("dut_other_cpu_cores"),
        datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
        rig.run_id,
    )


def _store_path(rig: Rig, point: Point) -> str:
    """The link is no part of it: a wake-up is timed with a timer's interrupt, not the port's."""
    facts = rig.facts[rig.dut.name]
    # The host's name, because hosts may share a home folder.
    key = [_METHOD, rig.dut.name, rig.lab.dut.cores[0], *map(facts.get, _DECISIVE_FACTS)]
    digest = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()[:16]
    folder = os.environ.get(STORE_VARIABLE) or f"{rig.dut.home}/.cache/pollbench/calibrations"
    return f"{folder}/{point['sleep']}-{digest}.json"


def _load(rig: Rig, path: str) -> _Measurement | None:
    """None if it is missing or damaged."""
    try:
        stored = _Measurement(**json.loads(rig.dut.call(files.read_text, path) or ""))
        sound = all(0 <= stored.costs_us[column] <= 1e6 for column in COLUMNS)
        return stored if sound and isinstance(stored.other_cores, float | int | None) else None
    except (ValueError, TypeError, KeyError):
        return None


def _save(rig: Rig, path: str, measurement: _Measurement) -> list[str]:
    try:
        rig.dut.call(files.make_folder, path.rpartition("/")[0])
        rig.dut.call(files.write_text, path, json.dumps(asdict(measurement), indent=1))
    except ConnectionLostError:
        raise
    except LabError:
        return [
            f"The calibration could not be stored in {path}, so the next run will have another."
        ]
    return []


def _drifted(stored: Costs, now: _Measurement | None) -> list[str]:
    if now is None:
        return []
    pairs = {column: sorted((stored[column], now.costs_us[column])) for column in COLUMNS}
    return [
        c for c, (low, high) in pairs.items() if high > max(low * _DRIFT_FACTOR, low + _DRIFT_US)
    ]


def _staleness(rig: Rig, point: Point, stored: _Measurement) -> list[str]:
    """Catches what the host could not see when it was measured, such as a busy hypervisor."""
    if not _drifted(stored.costs_us, _measure(rig, point, _GLANCE_ROUNDS)):
        return []
    now = _measure(rig, point, _ROUNDS)
    if now is None or now.disturbed or not (drifted := _drifted(stored.costs_us, now)):
        return []
    column = drifted[0]
    return [
        f"The calibration of {stored.measured_at} no longer fits {rig.dut.name}: {column} was "
        f"{digits(stored.costs_us[column])} and is now {digits(now.costs_us[column])}. "
        "Renew it with calibration=fresh."
    ]


def _from_the_host(rig: Rig, point: Point, path: str) -> tuple[Costs, list[str]]:
    found, notes = _load(rig, path), []
    # What this run has just measured is fresh enough.
    if found is None or found.run_id != rig.run_id:
        if found and not found.disturbed and point["calibration"] == "stored":
            return found.costs_us, _staleness(rig, point, found)
        found = _measure(rig, point, _ROUNDS)
        if found is None:
            return {}, [
                "This build cannot store a calibration, so each start of the DUT has its own."
            ]
        notes = _save(rig, path, found)
    if found.disturbed:
        notes.append(
            f"Other work took {digits(found.other_cores or 0, 2)} of the DUT's CPU while sleeps "
            "were calibrated, so the policies may be set wrongly. The next run calibrates again."
        )
    return found.costs_us, notes


def _used_by(trials: Sequence[Trial], service: str, pair: str | None) -> dict[str, float]:
    """The median, since the starts of an older build each have their own."""
    alike = [t for t in trials if t.point.get("sleep") == service and t.number(COLUMNS[0])]
    alike = [t for t in alike if t.values.get("pair") == pair] or alike
    samples = {c: [v for t in alike if (v := t.number(c)) is not None] for c in COLUMNS}
    return {column: median_low(values) for column, values in samples.items() if values}


@lru_cache(maxsize=8)
def _used_in(folder: Path, service: str, pair: str | None, _changed_ns: int) -> Costs:
    from pollbench.analysis.result import read_journal

    return _used_by(read_journal(folder).trials, service, pair)


def _columns(point: Point) -> Sequence[str]:
    wakes = point.has("policy", Trait.WANTS_INTERRUPTS, Trait.NEEDS_INTERRUPTS)
    return COLUMNS if wakes else COLUMNS[:2]


def _from_a_result(point: Point, pair: str | None) -> Costs:
    folder = Path(point.text("calibration"))
    costs = _used_in(folder, point.text("sleep"), pair, (folder / JOURNAL_FILE).stat().st_mtime_ns)
    if missing := [column for column in _columns(point) if column not in costs]:
        raise InputError(
            f"calibration: {folder} has no {missing[0]} for sleep={point['sleep']}",
            f"Name a result with trials of policy={point['policy']} and that sleep, or use stored.",
        )
    return costs


def _names_a_result(point: Point) -> bool:
    return point["calibration"] not in ("stored", "fresh")


def validate(point: Point) -> None:
    if point["sleep"] and _names_a_result(point):
        _from_a_result(point, None)


def _calibration(rig: Rig, point: Point) -> tuple[Costs, list[str]]:
    if not point["sleep"]:
        return {}, []
    if _names_a_result(point):
        return _from_a_result(point, rig.dut.name), []
    key = point.text("sleep"), point.text("calibration")
    if key not in rig.calibrations:
        need_sleep_service(rig, point)
        path = _store_path(rig, point)
        if (shared := (rig.run_id, path, key[1])) not in _settled:
            _settled[shared] = _from_the_host(rig, point, path)
        rig.calibrations[key] = _settled[shared]
    return rig.calibrations[key]


def resume(rig: Rig, trials: Sequence[Trial]) -> None:
    """Makes a resumed run go on with the costs that it began with."""
    own = [trial for trial in trials if trial.values.get("pair") == rig.dut.name]
    for key in {(str(t.point.get("sleep")), str(t.point.get("calibration"))) for t in own}:
        if key in rig.calibrations:
            costs, notes = rig.calibrations[key]
            earlier = _used_by(own, key[0], rig.dut.name) if costs else {}
            rig.calibrations[key] = {**costs, **earlier}, notes


def caveats(rig: Rig, point: Point) -> list[str]:
    """Asked for before any traffic, which is therefore when the host is measured."""
    return _calibration(rig, point)[1]


def costs(rig: Rig, point: Point) -> Costs:
    """By column; empty if the point's policy does not sleep."""
    return _calibration(rig, point)[0]


def environment(rig: Rig, point: Point) -> dict[str, str]:
    given = costs(rig, point)
    # A result may lack the wake-up's costs only if this policy does not read them.
    times_ns = (round(given.get(column, 0) * 1e3) for column in COLUMNS)
    return {VARIABLE: ",".join(map(str, times_ns))} if given else {}


def doubts(given: Costs, readings: Readings) -> list[str]:
    used = {column: readings.number(column) for column in given}
    if all(value is None or abs(value - given[column]) < 1e-3 for column, value in used.items()):
        return []
    return [
        "the DUT's build is too old to take the run's calibration and measured its own, so its "
        "starts differ (for metronome, set vacation)"
    ]

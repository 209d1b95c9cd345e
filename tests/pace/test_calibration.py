"""Every start of a DUT, in this run and the next, works from the same costs of waiting."""

import json
import os
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

import pollbench
from pollbench.analysis.errors import InputError
from pollbench.analysis.findings import cautions
from pollbench.scenarios.framework.base import Scenario
from pollbench.testbed.duts import calibration
from pollbench.testbed.duts.calibration import COLUMNS
from pollbench.testbed.hosts.rig import new_owner, open_rig
from pollbench.testbed.lab import local_lab

OLD_RESULT = Path(__file__).parents[1] / "stored/format-1"
# No host is this slow, so these can only have come from the store.
PLANTED = dict(zip(COLUMNS, (2000.001, 3000.002, 4000.003, 5000.004), strict=True))


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch, quick):
    monkeypatch.setenv(calibration.STORE_VARIABLE, str(tmp_path / "store"))
    monkeypatch.setattr(calibration, "_ROUNDS", 15)
    return tmp_path / "store"


def point(**keys):
    return Scenario().plan(local_lab(), {"policy": "metronome", **keys}).points[0]


def calibrate(**keys):
    with open_rig(local_lab()) as rig:
        return calibration.costs(rig, point(**keys)), calibration.caveats(rig, point(**keys))


def plant(store):
    if not store.exists():
        calibrate()
    (file,) = store.iterdir()
    planted = {"costs_us": PLANTED, "other_cores": 0}
    file.write_text(json.dumps(json.loads(file.read_text()) | planted))
    return file


def used(result, column):
    return {trial.values[column] for trial in result.records if column in trial.values}


def test_forwarder_and_preload_use_the_stored_costs(store, quick, tmp_path):
    plant(store)
    keys = quick | {"dut": ["dataplane", "testpmd"], "policy": ["metronome", "auto"]}
    result = pollbench.run("sweep", out=tmp_path / "a", **keys | {"rate": "1kpps"})
    assert all(t.values[COLUMNS[0]] == PLANTED[COLUMNS[0]] for t in result.records if t.valid)
    assert {c: used(result, c) for c in COLUMNS} == {c: {v} for c, v in PLANTED.items()}
    assert 10_000 in used(result, "dut_vacation_us")
    assert not any("calibration" in warning for warning in cautions.warnings(result))
    assert calibrate(policy="auto", calibration=result.folder)[0] == PLANTED


def test_fresh_measures_once_for_all_the_rigs_of_a_run_and_stores(store):
    file, owner = plant(store), new_owner()
    with ExitStack() as stack:
        rigs = [stack.enter_context(open_rig(local_lab(), owner=owner)) for _ in range(2)]
        first, second = (calibration.costs(rig, point(calibration="fresh")) for rig in rigs)
    assert first == second == json.loads(file.read_text())["costs_us"] != PLANTED


def test_a_resumed_run_keeps_its_costs(quick, tmp_path):
    keys = quick | {"policy": "metronome", "calibration": "fresh", "repeats": 2}
    pollbench.run("sweep", out=tmp_path / "a", **keys)
    journal = tmp_path / "a/trials.jsonl"
    journal.write_text(journal.read_text().splitlines(keepends=True)[0])
    result = pollbench.run("sweep", out=tmp_path / "a", resume=True, **keys)
    assert len(result.records) > 1 and len(used(result, COLUMNS[0])) == 1


def test_a_disturbed_calibration_is_stated_and_not_reused(store):
    with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as hog:
        try:
            os.sched_setaffinity(hog.pid, local_lab().dut.cores[:1])
            disturbed, (caveat,) = calibrate()
        finally:
            hog.kill()
    assert "Other work took" in caveat
    assert calibrate()[0] != disturbed


def test_stored_costs_that_do_not_fit_the_host_are_used_and_doubted(store, monkeypatch):
    plant(store)
    # On a busy machine the second look would count for nothing.
    monkeypatch.setattr(calibration, "DISTURBING_CORES", 2)
    costs, (caveat,) = calibrate()
    assert costs == PLANTED and "no longer fits" in caveat and "calibration=fresh" in caveat


def test_a_damaged_store_is_replaced_and_each_service_has_its_own(store):
    file = plant(store)
    assert calibrate(sleep="nanosleep")[0] != PLANTED
    file.write_text('{"costs_us": {')
    assert calibrate()[0] == json.loads(file.read_text())["costs_us"]


def test_a_store_that_cannot_be_written_is_stated_and_the_rigs_of_a_run_still_agree(store):
    store.write_text("in the way")
    owner = new_owner()
    with open_rig(local_lab(), owner=owner) as one, open_rig(local_lab(), owner=owner) as other:
        costs, caveats = calibration.costs(one, point()), calibration.caveats(other, point())
        assert calibration.costs(other, point()) == costs
    assert list(costs) == list(COLUMNS) and "could not be stored" in caveats[0]


def test_a_build_that_ignores_the_calibration_is_warned_of(build_prefix, quick, tmp_path):
    forwarder = tmp_path / "old/bin/pollbench-forwarder"
    forwarder.parent.mkdir(parents=True)
    real = build_prefix / "bin/pollbench-forwarder"
    forwarder.write_text(f'#!/bin/sh\nunset {calibration.VARIABLE}\nexec "{real}" "$@"\n')
    forwarder.chmod(0o755)
    keys = quick | {"policy": "metronome", "build": tmp_path / "old"}
    result = pollbench.run("sweep", out=tmp_path / "a", **keys)
    assert any("measured its own" in warning for warning in cautions.warnings(result))


def test_a_result_gives_the_median_of_its_starts_or_is_refused(tmp_path):
    values = [json.loads(line)["values"] for line in (OLD_RESULT / "trials.jsonl").open()]
    _, middle, _ = sorted(v[COLUMNS[0]] for v in values if COLUMNS[0] in v)
    assert calibrate(calibration=OLD_RESULT)[0][COLUMNS[0]] == middle
    with pytest.raises(InputError, match="has no dut_wake_cost_us"):
        point(policy="auto", calibration=OLD_RESULT)
    with pytest.raises(InputError, match="has no dut_sleep_cost_us for sleep=nanosleep"):
        point(sleep="nanosleep", calibration=OLD_RESULT)
    with pytest.raises(InputError, match="not a result folder"):
        point(calibration=tmp_path)

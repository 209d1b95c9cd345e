"""A DUT that hangs, an early death, a second run, and a wall clock that jumps."""

import os
import signal
import subprocess
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pollbench
from tests.faults.experiment import DURATION_S, SETTINGS, Experiment
from tests.needs import need_program


def test_a_frozen_dut_is_replaced_and_its_trial_is_not_used(experiment):
    experiment.start()
    experiment.await_trials(1)
    os.kill(*experiment.await_processes("forwarder"), signal.SIGSTOP)
    frozen_at = len(experiment.journal())
    printed = experiment.finish()
    result = experiment.assert_whole_and_true()
    # On a busy machine the last trial may have ended first, and only the clearing up is tested.
    assert "the DUT hung" in printed or frozen_at >= len(result.records) - 1


def test_a_generator_that_dies_as_the_dut_starts_is_not_taken_for_bad_input(experiment):
    experiment.start("--set=link=memif")
    generators = experiment.await_processes("generator")
    experiment.await_processes("forwarder")
    os.kill(*generators, signal.SIGKILL)
    experiment.finish()
    experiment.assert_whole_and_true()


def test_a_second_run_is_refused_or_queues(experiment, tmp_path):
    with closing(Experiment(tmp_path / "second")) as second:
        experiment.start()
        experiment.await_processes("generator")
        second.start()
        assert f"pid {experiment.controller.pid}," in second.finish(statuses=[3])
        assert not second.out.exists()
        second.start("--wait=2min")
        second.wait_until(lambda: "waiting for" in second.output.read_text(), "it queues")
        experiment.finish()
        second.finish()
        early, late = experiment.assert_whole_and_true(), second.assert_whole_and_true()
    assert early.records[-1].started_at < late.records[0].started_at


def test_steps_of_the_wall_clock_touch_nothing_but_the_dates(cli, quick, tmp_path, monkeypatch):
    library, source = tmp_path / "clock.so", Path(__file__).with_name("stepping_clock.c")
    compiler = [need_program("cc", "gcc"), "-shared", "-fPIC", "-Wall", "-Wextra"]
    subprocess.run([*compiler, source, "-o", library], check=True)
    monkeypatch.setenv("LD_PRELOAD", str(library))
    settings = SETTINGS | {"rate": "2kpps", "repeats": 5, "policy": "metronome"}
    cli("run", Path(__file__).with_name("controller.py"), "--out", tmp_path / "out", **settings)

    trials = pollbench.Result(tmp_path / "out").valid_trials
    now = datetime.now(UTC)
    days_off = {
        round((datetime.fromisoformat(t) - now).total_seconds() / 86400)
        for t in trials["started_at"]
    }
    assert days_off <= {-1, 1}, "the clock did not step"
    assert len(trials) == 5
    assert (trials["loss_ratio"] == 0).all()
    assert trials["window_s"].between(DURATION_S / 2, 60).all()
    assert trials["latency_max_us"].between(0, 60e6).all()
    assert trials["cpu_cores"].between(1e-4, os.cpu_count()).all()

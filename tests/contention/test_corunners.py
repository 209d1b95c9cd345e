"""Co-runners on the local lab."""

import os
from contextlib import closing
from dataclasses import replace

import pytest

import pollbench
from pollbench.analysis.store.records import Readings
from pollbench.scenarios.corunner import CoRunning
from pollbench.scenarios.corunner.findings import corunner_findings
from pollbench.testbed.agent import scheduling
from pollbench.testbed.corunners.both_ways import measure_both_ways
from pollbench.testbed.corunners.probe import running
from pollbench.testbed.corunners.programs import PROGRAMS
from pollbench.testbed.hosts.rig import open_rig
from pollbench.testbed.lab import local_lab
from pollbench.testbed.trials.bench import Bench
from tests.analysis.made_up import grid, write_run
from tests.needs import need_program

SHORT = {"policy": "busy", "link": "replay", "rate": "max", "duration": "20ms", "warmup": "0s"}


def point_of(lab, **keys):
    return CoRunning().plan(lab, {**SHORT, **keys}).points[-1]


@pytest.fixture
def bench(quick, tmp_path):
    lab = local_lab()
    lab = replace(lab, dut=replace(lab.dut, ferret=str(tmp_path)))
    with open_rig(lab) as rig, closing(Bench(rig)) as bench:
        yield bench


def test_stress_ng_is_named_and_measured_both_ways(quick, tmp_path):
    need_program("stress-ng", "stress-ng")
    settings = quick | {"policy": "busy", "duration": "50ms", "corunner_ops": 400}
    result = pollbench.run("co-runner", out=tmp_path, **settings)
    trials = {trial.point["corunner"]: trial.values for trial in result.records if trial.valid}
    assert set(trials) == {"none", "stress-ng"}
    shared = trials["stress-ng"]
    assert shared["received"] > 0
    assert shared["corunner_alone_s"] > 0
    assert shared.get("corunner_slowdown") or shared["corunner_slowdown_at_least"]
    assert "stress-ng" in result.findings.summary[0]


def test_a_corunner_that_fails_or_ends_early_spoils_the_trial(bench):
    for command, reason in (("true", "ended early"), ("sh -c 'exit 7'", "exited with status 7")):
        point = point_of(bench.rig.lab, corunner_command=command)
        with running(bench.rig, point) as meter:
            meter.mark()
            meter.finish(30)
            meter.stop()
            assert reason in meter.read().invalid[0]


def test_it_is_pinned_niced_and_given_up_on_at_the_limit(bench, tmp_path):
    script = (
        f"(nice; grep Cpus_allowed_list /proc/self/status; echo $$) >{tmp_path}/seen; sleep 600"
    )
    keys = {"corunner_command": f"sh -c '{script}'", "corunner_nice": 19}
    point = point_of(bench.rig.lab, **keys, policy="metronome", link="memif", rate="1kpps")
    readings = bench.measure(point.replace(corunner_limit="3s"), 1)
    nice, _, cpus, pid = (tmp_path / "seen").read_text().split()
    assert (nice, cpus) == ("19", str(bench.rig.lab.dut.cores[0]))
    assert not os.path.exists(f"/proc/{pid}")
    assert "had not finished" in readings.absent["corunner_time_s"]
    assert not [reason for reason in readings.invalid if "after the traffic" in reason]


def test_ferret_must_answer_its_queries_and_stress_ng_do_all_its_work(bench, tmp_path):
    """A script stands in for ferret, which exits with status 0 after this error."""
    need_program("stress-ng", "stress-ng")
    point = point_of(bench.rig.lab)
    with pytest.raises(pollbench.LabError, match="ferret is missing"):
        bench.check([point])
    (tmp_path / "ferret").write_text('#!/bin/sh\necho "ERROR: $* in $PWD"\n')
    (tmp_path / "ferret").chmod(0o755)
    (tmp_path / "queries").mkdir()
    with pytest.raises(pollbench.LabError, match="queries has no image"):
        bench.check([point])
    (tmp_path / "queries/a.jpg").touch()
    with pytest.raises(pollbench.LabError, match="answered no queries") as error:
        measure_both_ways(bench, point, 1)
    assert f"corel lsh queries 50 20 1 /dev/null in {tmp_path}" in error.value.cause
    job = PROGRAMS["stress-ng"](bench.rig.dut, point.replace(corunner="stress-ng", corunner_ops=90))
    assert "after 56 of 90" in job.shortfall("stress-ng: metrc: [16] cpu      56      0.47")


def test_repeats_that_did_not_finish_make_the_slowdown_a_lower_bound(tmp_path):
    outcomes = iter([{"corunner_slowdown": 2.0}, {"corunner_slowdown_at_least": 8.0}])
    points = grid(policy=["busy"], rate=["1Mpps"], corunner=["ferret"])
    findings = write_run(
        tmp_path,
        points,
        lambda *_: Readings({"loss_ratio": 0.0, **next(outcomes)}),
        repeats=2,
        findings=corunner_findings,
    ).findings
    assert "at least 5 times as long" in findings.summary[0]
    assert "corunner_slowdown" not in findings.results[0]


@pytest.mark.parametrize(
    ("cgroup", "autogroups", "group"),
    [
        ("0::/user.slice/one.scope", "1", "cgroup /user.slice"),
        ("0::/other/one.scope", "1", "/autogroup-7"),
        ("0::/other/one.scope", "0", "/"),
        ("3:memory:/a\n2:cpu,cpuacct:/b\n0::/", "1", "cgroup /b"),
    ],
)
def test_the_group_within_which_nice_counts(tmp_path, cgroup, autogroups, group):
    for name, text in {
        "proc/5/cgroup": cgroup,
        "proc/5/autogroup": "/autogroup-7 nice 0",
        "proc/sys/kernel/sched_autogroup_enabled": autogroups,
        "sys/fs/cgroup/user.slice/cpu.weight": "100",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert scheduling.group_of(5, str(tmp_path)) == group

"""Host settings, on made-up trees and with a journal of the test's own."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from pollbench.testbed.agent import AgentError, files, journal, server, tuning
from tests.probes.trees import CPU, contents, power_management, under, write

EVERYTHING = {"turbo": False, "governor": "performance", "frequency": 2101, "cstates": "off"}
KILLED_AGENT = f"""
import os, pathlib, sys
from pollbench.testbed.agent import journal, tuning
journal._state_folder = lambda: pathlib.Path(sys.argv[2])
tuning.apply(sys.argv[1], [], {EVERYTHING})
os.kill(os.getpid(), 9)
"""


@pytest.fixture
def state(tmp_path, monkeypatch):
    (folder := tmp_path / "state").mkdir()
    monkeypatch.setattr(journal, "_state_folder", lambda: folder)
    monkeypatch.setattr(journal, "_own_folder", None)
    monkeypatch.setattr(server, "at_exit", ExitStack())
    return folder


@pytest.fixture
def sysfs(tmp_path, state):
    return power_management(tmp_path / "sys", [0, 1, 2])


def changes_of(sysfs, settings, spared=()):
    """What is different while the settings hold. Afterwards nothing may be."""
    before = contents(sysfs)
    try:
        tuning.apply(str(sysfs), [*spared], settings)
        during = contents(sysfs)
    finally:
        journal.undo_to(0)
        assert contents(sysfs) == before
    return {path.removeprefix(f"{CPU}/"): text for path, text in during.items() - before.items()}


@pytest.mark.parametrize(
    ("settings", "changes"),
    [
        ({"governor": "performance"}, under("cpu1/cpufreq", scaling_governor="performance")),
        ({"governor": "ondemand"}, {}),
        ({"frequency": 1500}, under("cpu1/cpufreq", scaling_min_freq="1500000")),
        ({"frequency": "min"}, under("cpu1/cpufreq", scaling_max_freq="800000")),
        ({"cstates": "on"}, {"cpu1/cpuidle/state3/disable": "0"}),
        ({"cstates": "off"}, {"cpu1/cpuidle/state2/disable": "1"}),
        ({"cstates": "POLL"}, {f"cpu1/cpuidle/state{n}/disable": "1" for n in (1, 2)}),
        ({"turbo": False}, {"cpufreq/boost": "0"}),
    ],
    ids=str,
)
def test_a_setting_spares_the_generators_and_offline_cpus_and_is_undone(sysfs, settings, changes):
    write(sysfs, {f"{CPU}/cpu2/online": 0})
    assert changes_of(sysfs, settings, spared=[0]) == changes


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"governor": "schedutil"}, "governor=schedutil: .* only ondemand, performance, powersave"),
        ({"frequency": 1600}, "frequency=1600: the CPUs offer 800, 1500, 2101 MHz"),
        ({"cstates": "C7"}, "idle states are POLL, C1, C1E, C6"),
    ],
)
def test_a_value_that_the_host_lacks_is_refused_with_those_that_it_has(sysfs, settings, cause):
    with pytest.raises(AgentError, match=cause):
        tuning.check(str(sysfs), [], settings)


def test_the_survey_tells_what_is_offered_and_what_is_not(sysfs, tmp_path):
    offers, lacking = tuning.survey(str(sysfs), [])
    assert (offers["frequency"], offers["cstates"]) == ("800, 1500, 2101 MHz", "POLL, C1, C1E, C6")
    assert not lacking
    offers, lacking = tuning.survey(str(tmp_path / "virtual"), [])
    assert not offers and lacking.keys() == EVERYTHING.keys()


def with_kernel(monkeypatch, react):
    """`react(path, text)` stands for what the kernel does about a write."""
    monkeypatch.setattr(files, "write_text", lambda path, text: react(Path(path), text))


@pytest.mark.parametrize("mhz", [800, 2101])
def test_the_lower_limit_never_passes_the_upper_one(sysfs, monkeypatch, mhz):
    def strict(path, text):
        path.write_text(text)
        low, high = (int((path.parent / f"scaling_{e}_freq").read_text()) for e in ("min", "max"))
        assert low <= high

    write(sysfs, under(f"{CPU}/cpu1/cpufreq", scaling_min_freq=1500000))
    with_kernel(monkeypatch, strict)
    changes = changes_of(sysfs, {"frequency": mhz}, spared=[0, 2])
    assert list(changes.values()) == [f"{mhz}000"] * 2


@pytest.mark.parametrize("frequency", [{}, {"frequency": "max"}, {"frequency": 1000}])
def test_limits_that_turbo_clamps_come_back_whole(tmp_path, state, monkeypatch, frequency):
    """As under intel_pstate, where a limit reads as the lesser of the request and the ceiling."""
    policy = f"{CPU}/cpu0/cpufreq"
    switch, request = f"{CPU}/intel_pstate/no_turbo", {"khz": 3700000}
    tree = under(policy, scaling_min_freq=800000, cpuinfo_min_freq=800000) | {switch: 0}
    tree |= under(policy, scaling_max_freq=3700000, cpuinfo_max_freq=3700000)
    sysfs = write(tmp_path / "sys", tree)

    def clamping(path, text):
        path.write_text(text)
        if path.name == "scaling_max_freq":
            request["khz"] = int(text)
        top = 2100000 if (sysfs / switch).read_text().strip() == "1" else 3700000
        write(sysfs, under(policy, cpuinfo_max_freq=top, scaling_max_freq=min(top, request["khz"])))

    with_kernel(monkeypatch, clamping)
    changes = changes_of(sysfs, {"turbo": False, **frequency})
    expected_khz = 1000000 if frequency.get("frequency") == 1000 else 2100000
    assert changes["cpu0/cpufreq/scaling_max_freq"] == str(expected_khz)


def test_a_write_that_is_refused_half_way_is_undone(sysfs, monkeypatch):
    def refusing(path, text):
        if "cpu2" in path.parts:
            raise AgentError("Invalid argument")
        path.write_text(text)

    with_kernel(monkeypatch, refusing)
    with pytest.raises(AgentError, match="Invalid argument"):
        changes_of(sysfs, EVERYTHING)


def test_a_setting_that_does_not_stick_is_an_error(sysfs, monkeypatch):
    monkeypatch.setattr(tuning, "_READ_BACK_DEADLINE_S", 0.01)
    with_kernel(monkeypatch, lambda *_: None)
    with pytest.raises(AgentError, match="reads ondemand after performance was written"):
        changes_of(sysfs, {"governor": "performance"})


def test_restore_undoes_what_a_killed_agent_left(sysfs, state):
    before = contents(sysfs)
    killed = subprocess.run([sys.executable, "-c", KILLED_AGENT, sysfs, state])
    assert killed.returncode == -signal.SIGKILL
    assert contents(sysfs) != before
    assert journal.restore()[:4] == [f"the host's {key}" for key in reversed(tuning.KEYS)]
    assert contents(sysfs) == before
    assert not any(state.iterdir())


def test_what_a_scaling_policy_leaves_is_put_back(sysfs):
    before = contents(sysfs)
    tuning.guard_scaling(str(sysfs), [1])
    write(sysfs, under(f"{CPU}/cpu1/cpufreq", scaling_governor="userspace", scaling_max_freq=1))
    journal.undo_to(0)
    assert contents(sysfs) == before


def test_the_nice_level_reaches_every_thread():
    code = "import threading; threading.Thread(target=input).start(); print(flush=True)"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "process_group": 0}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as program:
        program.stdout.readline()
        assert tuning.set_nice(program.pid, 19)
        threads = os.listdir(f"/proc/{program.pid}/task")
        levels = [os.getpriority(os.PRIO_PROCESS, int(thread)) for thread in threads]
        program.kill()
    assert levels == [19, 19]

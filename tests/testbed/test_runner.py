"""Retries, order and resuming, with a scripted measurement in place of traffic."""

import pytest
from tests.scripted import Scripted

import pollbench
from pollbench.scenarios.framework.execution import UnmeasuredError
from pollbench.testbed.hosts.process import TrialError

pytestmark = pytest.mark.usefixtures("quick")
SWEEP = {"rate": ["1kpps", "2kpps", "3kpps"], "repeats": 4}


def test_repeats_are_interleaved_in_an_order_that_the_seed_fixes(tmp_path):
    orders = []
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        scenario = Scripted()
        pollbench.run(scenario, out=tmp_path / name, seed=seed, **SWEEP)
        orders.append(scenario.calls)
    assert orders[0] == orders[1] != orders[2]
    assert all(sorted(orders[0][i : i + 3]) == SWEEP["rate"] for i in range(0, 12, 3))


def test_an_invalid_trial_is_kept_retried_and_left_out_of_the_statistics(tmp_path):
    scenario = Scripted(lambda call, _: "noise" if call == 2 else None)
    result = pollbench.run(scenario, out=tmp_path, repeats=3)
    assert list(result.trials["valid"]) == [True, False, True, True]
    assert list(result.trials["attempt"]) == [0, 0, 1, 0]
    assert (result.results["n"][0], result.results["cpu_cores"][0]) == (3, 0.5)


def test_retries_are_bounded_and_the_other_points_are_still_measured(tmp_path):
    scenario = Scripted(lambda _, point: "too fast" if point["rate"] == "3kpps" else None)
    with pytest.raises(UnmeasuredError, match="rate=3kpps has no valid trial: too fast") as error:
        pollbench.run(scenario, out=tmp_path, retries=1, **SWEEP)
    assert scenario.calls.count("3kpps") == 8
    assert len(error.value.result.valid_trials) == 8


def test_a_dut_that_always_dies_is_given_up_on(tmp_path):
    def die(*_):
        raise TrialError("the DUT exited")

    scenario = Scripted(die)
    with pytest.raises(UnmeasuredError, match="the DUT exited"):
        pollbench.run(scenario, out=tmp_path, repeats=5, retries=2)
    assert len(scenario.calls) == 3


def interrupt_the_fifth(call, _):
    if call == 5:
        raise KeyboardInterrupt


def test_resuming_repeats_no_finished_trial(tmp_path):
    whole, first, second = Scripted(), Scripted(interrupt_the_fifth), Scripted()
    pollbench.run(whole, out=tmp_path / "whole", **SWEEP)
    with pytest.raises(KeyboardInterrupt):
        pollbench.run(first, out=tmp_path / "cut", **SWEEP)
    assert len(pollbench.Result(tmp_path / "cut").trials) == 4
    result = pollbench.run(second, out=tmp_path / "cut", resume=True, **SWEEP)
    assert second.calls == whole.calls[4:]
    assert list(result.trials["rate"]) == whole.calls
    assert not result.warnings


def test_resuming_refuses_other_settings_and_keeps_the_folder(tmp_path):
    pollbench.run(Scripted(), out=tmp_path, repeats=2)
    with pytest.raises(pollbench.InputError, match="the key size has changed"):
        pollbench.run(Scripted(), out=tmp_path, resume=True, repeats=2, size=128)
    result = pollbench.Result(tmp_path)
    assert len(result.trials) == 2
    assert not result.warnings


def test_a_refusal_before_the_first_trial_leaves_the_folder_usable(tmp_path):
    def refuse(*_):
        raise pollbench.InputError("no")

    with pytest.raises(pollbench.InputError):
        pollbench.run(Scripted(refuse), out=tmp_path)
    assert len(pollbench.run(Scripted(), out=tmp_path, repeats=1).trials) == 1

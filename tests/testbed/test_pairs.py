"""A campaign on two pairs of hosts. Each pair is this machine, behind an SSH relay of its own."""

import os
import signal
import threading
from contextlib import closing

import pytest
import yaml
from tests.scripted import Scripted
from tests.sshd.server import Relay

import pollbench
from pollbench.testbed.agent import server

SWEEP = {
    "policy": ["busy", "metronome"],
    "rate": ["1kpps", "2kpps", "3kpps", "4kpps"],
    "repeats": 2,
}


@pytest.fixture
def pairs(quick, sshd, relay, build_prefix, tmp_path):
    """The inventory. `relay` leads to the first pair."""
    groups = {"dut": {"hosts": {}}, "generator": {"hosts": {}}}
    first_cpu, second_cpu = sorted(os.sched_getaffinity(0))[:2]
    with closing(Relay(sshd.port)) as other:
        for name, port in (("a", relay.port), ("b", other.port)):
            both = sshd.variables(ansible_port=port, pollbench_build=str(build_prefix))
            groups["generator"]["hosts"][f"gen-{name}"] = both | {"pollbench_cores": [first_cpu]}
            groups["dut"]["hosts"][f"dut-{name}"] = both | {
                "pollbench_cores": [second_cpu],
                "pollbench_generator": f"gen-{name}",
            }
        (tmp_path / "lab.yml").write_text(yaml.safe_dump(groups))
        yield tmp_path / "lab.yml"


class OnItsHost(Scripted):
    def measure(self, bench, point, seed):
        readings = super().measure(bench, point, seed)
        bench.rig.dut.call(server.whoami)
        return readings


def test_pairs_run_at_once_and_compared_points_share_one(pairs, tmp_path):
    together = threading.Barrier(2, timeout=60)

    def meet(*_):
        together.wait()

    trials = pollbench.run(OnItsHost(meet), lab=pairs, out=tmp_path / "out", **SWEEP).trials
    assert trials.groupby("pair").size().to_dict() == {"dut-a": 8, "dut-b": 8}
    assert set(trials.groupby("rate")["pair"].nunique()) == {1}
    assert set(trials.groupby(["rate", "policy"]).size()) == {2}


def test_a_lost_pair_stops_no_other_and_is_resumed(pairs, relay, tmp_path):
    def cut(_, point):
        if point["rate"] == "3kpps":
            relay.cut()

    given = {"lab": pairs, "out": tmp_path / "out", "wait_s": 60, **SWEEP}
    with pytest.raises(pollbench.LabError, match="dut-a: the connection was lost"):
        pollbench.run(OnItsHost(cut), **given)
    assert list(pollbench.Result(given["out"]).trials["pair"]).count("dut-b") == 8
    rest = OnItsHost()
    assert len(pollbench.run(rest, resume=True, **given).valid_trials) == 16
    assert set(rest.calls) <= {"1kpps", "3kpps"}


def test_an_interrupt_stores_no_trial_that_it_cut_into(pairs, tmp_path, request):
    # A shell starts its background jobs with this signal ignored.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    together, closing_down, workers = threading.Barrier(2, timeout=60), threading.Event(), []

    class Interrupted(Scripted):
        def measure(self, bench, point, seed):
            def close():
                closing_down.set()
                for worker in workers:
                    worker.join(60)

            workers.append(threading.current_thread())
            bench.close = close
            if not closing_down.is_set() and together.wait() == 0:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            closing_down.wait(60)
            return super().measure(bench, point, seed)

    with pytest.raises(KeyboardInterrupt):
        pollbench.run(Interrupted(), lab=pairs, out=tmp_path / "out", **SWEEP)
    assert not pollbench.Result(tmp_path / "out").records

"""One fault at a random moment of a real run. POLLBENCH_FAULTS=0-119 chooses the seeds."""

import os
import random
import shlex
import signal
import sys
import time
from contextlib import suppress

import pytest

from tests.faults import leftovers
from tests.faults.experiment import TRIALS
from tests.needs import need_root
from tests.waiting import wait_until

# The two lengths share no factor, so that every combination comes round.
FAULTS = ("controller", "forwarder", "generator", "ssh", "interrupt", "agent")
LINKS = ("memif", "vhost", "veth", "memif", "vhost")
FIRST, LAST = map(int, os.environ.get("POLLBENCH_FAULTS", "0-5").split("-"))
CASES = [(s, FAULTS[s % len(FAULTS)], LINKS[s % len(LINKS)]) for s in range(FIRST, LAST + 1)]


def marked_ssh_lab(request, folder):
    """sshd passes on no environment, so the interpreter brings the mark."""
    python = folder / "python"
    marked = shlex.join(["env", f"{leftovers.MARK}={folder}", sys.executable])
    python.write_text(f'#!/bin/sh\nexec {marked} "$@"\n')
    python.chmod(0o755)
    sshd, relay, prefix = map(request.getfixturevalue, ("sshd", "relay", "build_prefix"))
    return sshd.write_inventory(
        folder / "lab.yml",
        ansible_port=relay.port,
        ansible_python_interpreter=str(python),
        pollbench_build=str(prefix),
    )


def await_moment(experiment, fault, rng):
    # Only the controller is still there to be hit while the run winds up.
    trials = rng.randrange(TRIALS + (fault == "controller"))
    experiment.await_processes("agent")
    experiment.await_trials(trials)
    if trials == TRIALS:
        experiment.gate.touch()
    # Before the first trial everything starts, which takes several trials' time.
    time.sleep(rng.uniform(0, 0.15 if trials else 0.8))


def strike(request, experiment, fault, rng):
    """Returns the exit statuses that the run may end with. A late fault may cost it nothing."""
    if fault == "ssh":
        request.getfixturevalue("relay").cut()
        return 0, 3
    if fault == "controller":
        experiment.controller.kill()
        return (0, -signal.SIGKILL) if experiment.gate.exists() else (-signal.SIGKILL,)
    if fault == "interrupt":
        os.kill(experiment.controller.pid, rng.choice((signal.SIGINT, signal.SIGTERM)))
        return (130,)
    with suppress(ProcessLookupError):
        os.kill(rng.choice(experiment.await_processes(fault)), signal.SIGKILL)
    return (0, 3) if fault == "agent" else (0,)


@pytest.mark.parametrize(("seed", "fault", "link"), CASES)
def test_a_fault_loses_falsifies_and_leaves_nothing(request, experiment, seed, fault, link):
    rng, words = random.Random(seed), [f"--set=link={link}"]
    if link == "veth":
        need_root("make network namespaces")
    if fault == "ssh":
        words.append(f"--lab={marked_ssh_lab(request, experiment.folder)}")
    experiment.start(*words)
    await_moment(experiment, fault, rng)
    finished = experiment.journal()
    printed = experiment.finish(strike(request, experiment, fault, rng))

    wait_until(lambda: not experiment.processes(), "every process has ended")
    kept = experiment.journal()
    assert kept[: len(finished)] == finished
    assert len(kept) >= printed.count(" left] "), "a trial was announced, and is not stored"
    # A killed agent cannot clear up after itself. The next run does.
    assert fault == "agent" or not experiment.new_files()

    if experiment.controller.exitcode or fault == "agent":
        experiment.start(*words, "--resume")
        experiment.finish()
    assert experiment.journal()[: len(kept)] == kept
    experiment.assert_whole_and_true()

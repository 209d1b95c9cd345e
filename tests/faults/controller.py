"""`pollbench` in a process forked from a server that has done the slow imports already."""

import multiprocessing
import os
import signal
import sys
import time
from dataclasses import replace
from pathlib import Path

import pollbench
from pollbench.cli.main import main

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        "pollbench.cli.main",
        "pollbench.cli.progress",
        "pollbench.analysis.report",
        "pollbench.testbed.inventory",
        "scipy.stats",
    ]
)
# Names a file. The run does not end before it exists, so that a late fault still finds a victim.
GATE = "POLLBENCH_TEST_GATE"


class Gated(pollbench.Scenario):
    """A sweep that waits at a gate, and draws no figure."""

    def run(self, run):
        run.sweep()
        while GATE in os.environ and not Path(os.environ[GATE]).exists():
            time.sleep(0.01)

    def conclude(self, result):
        return replace(super().conclude(result), views=[])


def _become_pollbench(words, environment, output):
    with open(output, "ab") as file:
        for descriptor in (1, 2):
            os.dup2(file.fileno(), descriptor)
    os.environ.update(environment)
    # A shell starts its background jobs with this signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.argv = ["pollbench", *words]
    main()


def start(words, environment, output):
    process = _CONTEXT.Process(target=_become_pollbench, args=(words, environment, output))
    process.start()
    return process

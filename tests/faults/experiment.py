"""A short real run to do harm to, and what must hold of it afterwards."""

import json
from pathlib import Path

import pytest

import pollbench
from tests.faults import controller, leftovers
from tests.waiting import wait_until

RATES_PPS, REPEATS, DURATION_S = (2000, 4000), 2, 0.1
TRIALS = len(RATES_PPS) * REPEATS
SETTINGS = {
    "rate": ",".join(f"{pps}pps" for pps in RATES_PPS),
    "repeats": REPEATS,
    "duration": f"{DURATION_S}s",
    "warmup": "10ms",
    # Long enough that a frame is lost only if something has died.
    "drain": "3s",
    "retries": 30,
}


class Experiment:
    def __init__(self, folder):
        self.folder, self.out = folder, folder / "out"
        self._temporary, self.gate = folder / "tmp", folder / "gate"
        self._temporary.mkdir(parents=True)
        self._files_before = leftovers.files()
        self.controller = None

    def start(self, *words, **environment):
        self.output = self.folder / "output"
        self.output.write_text("")
        environment |= {
            leftovers.MARK: str(self.folder),
            controller.GATE: str(self.gate),
            "TMPDIR": str(self._temporary),
        }
        words = ["run", controller.__file__, "--out", str(self.out), *words]
        words += [f"--set={key}={value}" for key, value in SETTINGS.items()]
        self.controller = controller.start(words, environment, self.output)

    def finish(self, statuses=(0,)):
        """Opens the gate, and returns all that was printed."""
        self.gate.touch()
        self.controller.join(120)
        printed = self.output.read_text()
        assert self.controller.exitcode in statuses, printed
        assert "Traceback" not in printed, printed
        return printed

    def journal(self):
        path = self.out / "trials.jsonl"
        lines = path.read_text().splitlines(keepends=True) if path.exists() else []
        return [json.loads(line) for line in lines if line.endswith("\n")]

    def processes(self):
        return leftovers.processes(self.folder)

    def wait_until(self, condition, what):
        def checked():
            alive, value = self.controller.is_alive(), condition()
            assert value or alive, self.output.read_text()
            return value

        return wait_until(checked, what)

    def await_trials(self, count):
        self.wait_until(
            lambda: sum(trial["invalid_reason"] is None for trial in self.journal()) >= count,
            f"{count} trials have finished",
        )

    def await_processes(self, name):
        """The ids of its running programs of this name; "agent" stands for the hosts' agents."""

        def is_named(words):
            return "-I" in words if name == "agent" else Path(words[0]).name == f"pollbench-{name}"

        return self.wait_until(
            lambda: sorted(pid for pid, words in self.processes().items() if is_named(words)),
            f"the {name} runs",
        )

    def new_files(self):
        return (leftovers.files() - self._files_before) | set(self._temporary.iterdir())

    def assert_whole_and_true(self):
        """The forwarder loses nothing at these rates, so any loss is a fault taken for a result."""
        result = pollbench.Result(self.out)
        valid = [trial for trial in result.records if trial.valid]
        for trial in valid:
            expected = trial.number("rate_pps") * DURATION_S
            assert trial.number("sent") == pytest.approx(expected, abs=5), trial
            assert trial.number("received") == trial.number("sent"), trial
            assert result.details(trial.index).histograms["latency"].count > 0
        asked = [(pps, repeat) for pps in RATES_PPS for repeat in range(REPEATS)]
        assert sorted((trial.number("rate_pps"), trial.repeat) for trial in valid) == asked
        counted = [row["n"] + row["disturbed_trials"] for row in result.findings.results]
        assert counted == [REPEATS] * len(RATES_PPS)
        assert not result.warnings
        assert not list(self.out.rglob("*.partial"))
        assert not self.processes()
        assert not self.new_files()
        return result

    def close(self):
        if self.controller:
            self.controller.kill()
            self.controller.join()
        wait_until(lambda: not self.processes(), "every process has ended")

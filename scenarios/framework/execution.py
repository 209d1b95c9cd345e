"""Runs a scenario from its settings to a finished result folder."""

import queue
import shutil
import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from pollbench.analysis.errors import InputError, LabError
from pollbench.analysis.result import Result
from pollbench.analysis.store.records import CALIBRATE, Findings, Trial
from pollbench.analysis.store.writer import ResultWriter
from pollbench.scenarios.framework.base import Scenario
from pollbench.scenarios.framework.manifest import (
    check_unchanged,
    describe_request,
    describe_run,
    earlier_manifest,
    kept_files,
)
from pollbench.scenarios.framework.table import find_scenario
from pollbench.testbed.calibrate import store
from pollbench.testbed.duts import calibration
from pollbench.testbed.hosts.rig import new_owner, open_rig
from pollbench.testbed.lab import Lab, local_lab
from pollbench.testbed.trials.bench import Bench
from pollbench.testbed.trials.plan import Plan
from pollbench.testbed.trials.runner import Run


class UnmeasuredError(LabError):
    """The run ended, and is stored in `result`, but some point has no valid trial."""

    _SHOWN = 5

    def __init__(self, result: Result, failures: Sequence[str]) -> None:
        more = [f"and {len(failures) - self._SHOWN} more"] if failures[self._SHOWN :] else []
        super().__init__(
            "\n".join((*failures[: self._SHOWN], *more)),
            f"The report lists every invalid trial, and {result.folder}/logs has the logs.",
        )
        self.result = result


class Listener:
    """Hears how a run goes. This one keeps quiet."""

    def notice(self, text: str) -> None:
        pass

    def trial(self, trial: Trial, from_journal: bool) -> None:
        pass


@dataclass(frozen=True)
class Campaign:
    """A scenario with its settings checked and its points dealt to the pairs of hosts."""

    scenario: Scenario
    plan: Plan
    shares: list[tuple[Lab, Plan]]
    given: Mapping[str, object] = field(default_factory=dict)

    def estimate_s(self) -> float:
        return max(sum(self.scenario.estimate_s(share)) for _, share in self.shares)

    def trial_count(self) -> int:
        return sum(len(self.scenario.estimate_s(share)) for _, share in self.shares)


def load_labs(inventory: Path | str | None) -> list[Lab]:
    if inventory is None:
        return [local_lab()]
    from pollbench.testbed import inventory as inventories

    return inventories.load_labs(Path(inventory))


def plan_campaign(scenario: Scenario, labs: Sequence[Lab], given: Mapping[str, object]) -> Campaign:
    given = {
        key: list(value) if isinstance(value, Iterable) and not isinstance(value, str) else value
        for key, value in given.items()
    }
    # Planning on every lab refuses a point that only some pair could run.
    plan, *_ = [scenario.plan(lab, given) for lab in labs]
    shares = plan.shares(len(labs), scenario.independent_keys)
    return Campaign(scenario, plan, list(zip(labs, shares, strict=False)), given)


def default_folder(scenario: Scenario) -> Path:
    return Path("results") / f"{scenario.title()}-{datetime.now():%Y%m%d-%H%M%S}"


def _run_all(scenario: Scenario, runs: Sequence[Run]) -> None:
    """A pair that fails does not stop the others; its error is raised once they are done."""
    if len(runs) == 1:
        scenario.run(runs[0])
        return
    outcomes: queue.SimpleQueue[Exception | None] = queue.SimpleQueue()

    def work(run: Run) -> None:
        try:
            scenario.run(run)
            outcomes.put(None)
        except Exception as error:
            outcomes.put(error)

    # Daemons, since after Ctrl-C they are left to trip over their closed connections.
    try:
        for run in runs:
            threading.Thread(target=work, args=(run,), daemon=True).start()
        errors = [outcomes.get() for _ in runs]
    finally:
        for run in runs:
            run.abandon()
    for error in filter(None, errors):
        raise error


def _discard_if_unused(folder: Path) -> None:
    """A run that was refused before its first trial leaves nothing in the way of the next."""
    with suppress(InputError):
        if not Result(folder).records:
            for entry in folder.iterdir():
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()


def _conclude(scenario: Scenario, folder: Path, runs: Sequence[Run]) -> Findings:
    result = Result(folder)
    result.findings = Findings(results=[row for run in runs for row in run.results])
    return replace(scenario.conclude(result), complete=True)


def execute(
    campaign: Campaign, folder: Path, listener: Listener, *, resume: bool = False, wait_s: float = 0
) -> Result:
    scenario = campaign.scenario
    earlier_manifest(folder, resume=resume)
    writers: list[ResultWriter] = []

    def log(name: str, text: str) -> None:
        for writer in writers:
            writer.append_log(name, text)

    with ExitStack() as storage:
        with ExitStack() as stack:
            benches, checks, owner = [], [], new_owner()
            for lab, share in campaign.shares:
                rig = stack.enter_context(
                    open_rig(lab, log=log, wait_s=wait_s, notify=listener.notice, owner=owner)
                )
                for change in rig.restored:
                    listener.notice(f"restored after a killed run: {change}")
                benches.append(stack.enter_context(closing(Bench(rig))))
                checks.append(scenario.check(benches[-1], share))
            manifest = describe_run(scenario, campaign.plan, [b.rig for b in benches], checks)
            request = describe_request(scenario, campaign.plan, campaign.given, manifest.hashes)
            manifest = replace(manifest, request=request)
            if scenario.title() != CALIBRATE:
                cited = (store.load(bench.rig, listener.notice) for bench in benches)
                manifest = replace(manifest, calibrations=list(filter(None, cited)))
            # Read again, because another run may have used the folder while this one waited.
            if earlier := earlier_manifest(folder, resume=resume):
                check_unchanged(folder, earlier, manifest)
            writer = storage.enter_context(closing(ResultWriter(folder)))
            writers.append(writer)
            for bench in benches:
                calibration.resume(bench.rig, writer.earlier_trials)
            writer.write_manifest(earlier or manifest)
            for path, source in kept_files(scenario, campaign.plan).items():
                writer.write_source(path, source)
            writer.write_findings(Findings(complete=False))
            runs = [
                Run(share, bench, writer, scenario.measure, listener.trial)
                for (_, share), bench in zip(campaign.shares, benches, strict=True)
            ]
            try:
                _run_all(scenario, runs)
            except InputError:
                writers.clear()
                _discard_if_unused(folder)
                raise
        writer.write_findings(_conclude(scenario, folder, runs))
    result = Result(folder)
    if failures := [failure for run in runs for failure in run.failures]:
        raise UnmeasuredError(result, failures)
    return result


def run(
    scenario: str | type[Scenario] | Scenario,
    *,
    lab: Path | str | None = None,
    out: Path | str | None = None,
    resume: bool = False,
    wait_s: float = 0,
    **settings: object,
) -> Result:
    """Run a scenario, given by name, file or class. Other keywords set its keys; lists sweep.

    Raises InputError or LabError, the latter also when a point has no valid trial.
    """
    if isinstance(scenario, str):
        scenario = find_scenario(scenario)
    if isinstance(scenario, type):
        scenario = scenario()
    campaign = plan_campaign(scenario, load_labs(lab), settings)
    folder = Path(out) if out else default_folder(scenario)
    return execute(campaign, folder, Listener(), resume=resume, wait_s=wait_s)

"""Shows how a run goes: a bar on a terminal, plain lines elsewhere. Both on standard error."""

import sys
import threading
import time
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from pollbench.analysis.records import Trial
from pollbench.scenarios.execution import Campaign, Listener

_PLAN_SHARE = 0.25


def clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def _outcome(trial: Trial) -> str:
    if not trial.valid:
        return f"invalid: {trial.invalid_reason}"
    shown = (
        ("rx_pps", "{:,.0f} pps"),
        ("loss_ratio", "loss {:.3%}"),
        ("latency_p50_us", "p50 {:.1f} us"),
        ("cpu_cores", "{:.2f} cores"),
    )
    values = ((trial.number(name), form) for name, form in shown)
    return ", ".join(form.format(value) for value, form in values if value is not None) or "done"


class ProgressListener(Listener):
    def __init__(self, campaign: Campaign) -> None:
        self._plan = campaign.plan
        self._total, self._estimate_s = campaign.trial_count(), campaign.estimate_s()
        first, *others = self._plan.points
        self._fixed = {k: v for k, v in first.items() if all(p.get(k) == v for p in others)}
        self._keys: set[str] = set()
        self._replayed = 0
        self._started_s = time.monotonic()
        self._lock = threading.Lock()
        self._console = Console(stderr=True)
        # It is drawn between trials only: a refreshing thread would disturb the measurement.
        self._bar = Progress(
            BarColumn(),
            TextColumn("{task.description}", markup=False),
            console=self._console,
            auto_refresh=False,
            transient=True,
            disable=not sys.stderr.isatty(),
        )
        self._task = self._bar.add_task(self._status(), total=self._total)

    def __enter__(self) -> "ProgressListener":
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def _status(self) -> str:
        done = len(self._keys)
        # A search's length is a guess, which it may overrun.
        self._total = max(self._total, done)
        measured = done - self._replayed
        elapsed_s = time.monotonic() - self._started_s
        # A campaign's first trials may be unlike the rest, so the plan keeps a say.
        weight = measured + _PLAN_SHARE * self._total
        trial_s = (elapsed_s + _PLAN_SHARE * self._estimate_s) / weight if weight else 0
        return f"{done}/{self._total}, {clock(trial_s * (self._total - done))} left"

    def _label(self, trial: Trial) -> str:
        """The point, and what the scenario set beyond the plan, as a search does the rate."""
        if "experiment" in trial.point:
            return self._plan.label(trial.point)
        named = (
            f"{key}={value}"
            for key, value in trial.point.items()
            if value is not None
            and (key in self._plan.swept or value != self._fixed.get(key, value))
        )
        return " ".join(named) or self._plan.label(trial.point)

    def notice(self, text: str) -> None:
        self._console.out(text, highlight=False)

    def trial(self, trial: Trial, from_journal: bool) -> None:
        with self._lock:
            self._replayed += from_journal and trial.key not in self._keys
            self._keys.add(trial.key)
            if from_journal:
                return
            status = self._status()
            if self._bar.disable or not trial.valid:
                self.notice(f"[{status}] {self._label(trial)}: {_outcome(trial)}")
            self._bar.update(
                self._task,
                completed=len(self._keys),
                total=self._total,
                description=status,
                refresh=True,
            )

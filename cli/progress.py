"""Shows a run on standard error: one live line on a terminal, and sparse lines in a log."""

import re
import sys
import threading
import time
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from pollbench.analysis.store.records import Trial
from pollbench.scenarios.framework.execution import Campaign, Listener
from pollbench.scenarios.tune.objectives import LATENCY

_PLAN_SHARE = 0.25
# A log gets a line for each tenth of the trials, and one whenever it has been this long without.
_LOG_STEPS, _LOG_SILENCE_S = 10, 60


def clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def _outcome(trial: Trial) -> str:
    if not trial.valid:
        return f"invalid: {trial.invalid_reason}"
    latency = ("latency_p50_us", "p50 {:.1f} us")
    if percentile := trial.number("objective_percentile"):
        latency = (LATENCY, f"p{percentile:g} {{:.1f}} us")
    shown = (
        ("rx_pps", "{:,.0f} pps"),
        ("loss_ratio", "loss {:.3%}"),
        latency,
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
        self._logged_step, self._logged_s, self._reasons = -1, self._started_s, set[str]()
        self._lock = threading.Lock()
        self._console = Console(stderr=True)
        # It is drawn between trials only: a refreshing thread would disturb the measurement.
        self._bar = Progress(
            BarColumn(bar_width=10),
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

    def _is_news(self, trial: Trial) -> bool:
        """Each cause of invalid trials is told once. The report has them all."""
        if trial.invalid_reason:
            cause = re.sub(r"[\d.,]+", "", trial.invalid_reason.splitlines()[0])
            if cause not in self._reasons:
                self._reasons.add(cause)
                return True
        step, now_s = _LOG_STEPS * len(self._keys) // self._total, time.monotonic()
        if step <= self._logged_step and now_s < self._logged_s + _LOG_SILENCE_S:
            return False
        self._logged_step, self._logged_s = step, now_s
        return self._bar.disable

    def notice(self, text: str) -> None:
        self._console.out(text, highlight=False)

    def trial(self, trial: Trial, from_journal: bool) -> None:
        with self._lock:
            self._replayed += from_journal and trial.key not in self._keys
            self._keys.add(trial.key)
            if from_journal:
                return
            status = f"[{self._status()}] {self._label(trial)}: {_outcome(trial)}"
            if self._is_news(trial):
                self.notice(status)
            self._bar.update(
                self._task,
                completed=len(self._keys),
                total=self._total,
                description=status.splitlines()[0],
                refresh=True,
            )

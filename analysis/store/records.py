"""What a result folder holds. docs/results.md describes the same format for other readers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from pollbench.analysis.store.disturbance import disturbance
from pollbench.analysis.store.histogram import Histogram
from pollbench.analysis.views import Row, Value, View

FORMAT_VERSION = 2
MANIFEST_FILE = "manifest.json"
JOURNAL_FILE = "trials.jsonl"
FINDINGS_FILE = "findings.json"
DETAILS_FOLDER = "details"
LOGS_FOLDER = "logs"
SOURCES_FOLDER = "sources"

DEFAULT_DUT = "dataplane"
EMULATED = "Measured in emulated guests: timings are unfit for comparison."

# Every trial has these keys' columns, even where they apply to no trial of the run.
FIXED_KEYS = ("dut", "policy", "nf", "size", "vacation", "latency_budget", "tx_batch", "mempool")
# Every trial has these columns, each either measured or absent with a reason.
FIXED_COLUMNS = (
    "offered_pps",
    "sent",
    "received",
    "loss_ratio",
    "rx_pps",
    "latency_p50_us",
    "latency_p99_us",
    "latency_max_us",
    "cpu_cores",
    "package_watts",
    "system_watts",
)

# Frames that came back and were not forwarded as they should be, with the words for each kind.
FAULTY_FRAMES = {
    "misdelivered_frames": "on the wrong port",
    "cut_frames": "with another length",
    "corrupted_frames": "corrupted",
    "duplicated_frames": "more than once",
}

# The scenario that measures a lab's limits.
CALIBRATE = "calibrate"
# Each power sensor's column, and the series that has it over time.
POWER_SERIES = {
    "package_watts": "power",
    "dram_watts": "power",
    "platform_watts": "power",
    "system_watts": "power_system",
}

# The latency at the percentile that `latency_budget` is for.
BUDGETED_LATENCY = "latency_budgeted_us"

# Columns of equal length; "t_s" counts from the start of the traffic window.
Series = dict[str, list[float | None]]


@dataclass
class Readings:
    """What one instrument, or all of them together, found in a trial."""

    values: dict[str, Value] = field(default_factory=dict)
    absent: dict[str, str] = field(default_factory=dict)
    histograms: dict[str, Histogram] = field(default_factory=dict)
    series: dict[str, Series] = field(default_factory=dict)
    # Reasons why the trial must not be used.
    invalid: list[str] = field(default_factory=list)
    # Where independent readings contradict each other. They are stored as the column `doubts`.
    doubts: list[str] = field(default_factory=list)

    def set(self, name: str, value: Value, why_absent: str) -> None:
        if value is None or (isinstance(value, float) and not math.isfinite(value)):
            self.values.pop(name, None)
            self.absent[name] = why_absent
        else:
            self.values[name] = value
            self.absent.pop(name, None)

    def number(self, name: str) -> float | None:
        value = self.values.get(name)
        return value if isinstance(value, int | float) else None

    def update(self, other: "Readings") -> None:
        """What `other` says of a name, be it a value or an absence, replaces what this says."""
        for name, value in other.values.items():
            self.set(name, value, other.absent.get(name, "the instrument gave no number"))
        for name, why in other.absent.items():
            if other.values.get(name) is None:
                self.set(name, None, why)
        self.histograms |= other.histograms
        self.series |= other.series
        self.invalid += other.invalid
        self.doubts += other.doubts

    @classmethod
    def from_json(cls, data: Mapping[str, Any], prefix: str = "") -> "Readings":
        """Read a C program's report or a stored trial. `prefix` goes before each scalar's name."""
        return cls(
            {prefix + name: value for name, value in data.get("values", {}).items()},
            {prefix + name: why for name, why in data.get("absent", {}).items()},
            {name: Histogram.from_json(h) for name, h in data.get("histograms", {}).items()},
            dict(data.get("series", {})),
        )


@dataclass(frozen=True)
class Trial:
    """One line of the journal. Its histograms and series are in a file of their own."""

    index: int
    # Names what the scenario asked for; the retries of an invalid trial share it.
    key: str
    attempt: int
    repeat: int
    started_at: str
    point: dict[str, Value]
    invalid_reason: str | None
    values: dict[str, Value]
    absent: dict[str, str]

    @property
    def valid(self) -> bool:
        return self.invalid_reason is None

    @property
    def disturbed(self) -> bool:
        return self.valid and disturbance(self.point, self.values) is not None

    def number(self, name: str) -> float | None:
        value = self.values.get(name)
        return value if isinstance(value, int | float) else None

    def row(self) -> Row:
        return {
            "trial": self.index,
            **self.point,
            "repeat": self.repeat,
            "attempt": self.attempt,
            "started_at": self.started_at,
            "valid": self.valid,
            "invalid_reason": self.invalid_reason,
            "disturbed": self.disturbed,
            **dict.fromkeys(FIXED_COLUMNS),
            "budget_met": None,
            **dict.fromkeys(self.absent),
            **self.values,
        }


RunKind = Literal["sweep", "search", "versus"]


@dataclass(frozen=True)
class Calibration:
    """The limits of one pair of hosts, as `pollbench calibrate` found them."""

    # The DUT's name, as in the trials' column of that name.
    pair: str
    measured_at: str
    # That run's table `results`.
    rows: list[Row]


@dataclass(frozen=True)
class Request:
    """What the user asked for, without the defaults, which may follow the lab."""

    # A name or a file; None for a class that has neither.
    scenario: str | None
    keys: dict[str, Any]
    # For the scenario's constructor.
    arguments: dict[str, Any]
    # SHA-256 of the user's files, by the names that they were given under.
    files: dict[str, str]


def source_path(folder: Path, name: str, digest: str) -> Path:
    """Where a result keeps a user's file. The hash keeps two files of one name apart."""
    return folder / SOURCES_FOLDER / f"{digest[:12]}-{Path(name).name}"


@dataclass(frozen=True)
class Manifest:
    """What was run, with what, and where. Written before the first trial."""

    scenario: str
    description: str
    created_at: str
    pollbench_version: str
    seed: int
    # Every parameter's values, defaults included.
    settings: dict[str, list[Value]]
    # SHA-256 of the scenario's source, the dataplane's source, binaries and input files.
    hashes: dict[str, str]
    # "local", "guests" or "remote".
    lab_kind: str
    # Per pair of hosts, its roles, cores and ports.
    lab: list[dict[str, Any]]
    # Per host, the facts that RFC 8204 asks for.
    hosts: dict[str, dict[str, Any]]
    # Warnings that belong beside every figure of this result.
    caveats: list[str] = field(default_factory=list)
    format_version: int = FORMAT_VERSION
    # What a repeat is: a trial ("sweep"), a row of `results` ("search"), or a trial of each arm
    # ("versus"). Format 1 does not say.
    kind: RunKind | None = None
    # Which way is worse, "higher" or "lower", for the columns whose parts declare it.
    worse: dict[str, str] = field(default_factory=dict)
    # For each pair that had one which fitted it when the run began.
    calibrations: list[Calibration] = field(default_factory=list)
    # Format 1 does not say.
    request: Request | None = None


Verdict = Literal["holds", "fails", "inconclusive", "not-measurable"]


@dataclass(frozen=True)
class Claim:
    claim: str
    paper_value: str
    measured_value: str | None
    # On the claim's direction.
    verdict: Verdict
    reason: str
    # How many measured values are above, below or consistent with the published ones.
    size: str | None = None
    rule: str | None = None
    needs: str | None = None
    paper: str | None = None
    # The name of the view that shows it.
    figure: str | None = None
    # The verdict as it is to be quoted, such as "holds in part" or "direction only".
    standing: str | None = None
    # A line for each part: its own verdict, and what it is.
    parts: str | None = None
    preconditions: str | None = None
    # On whether the figures are within a factor of two of the published ones.
    size_verdict: Verdict | None = None


@dataclass(frozen=True)
class Findings:
    """What the scenario concluded, stored so that a report needs no scenario code."""

    summary: list[str] = field(default_factory=list)
    results: list[Row] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)
    views: list[View] = field(default_factory=list)
    # The sentences that head each section of the views.
    sections: dict[str, list[str]] = field(default_factory=dict)
    # False when the run was cut short.
    complete: bool = True
    # What a report opens with; by default, the first sentence and the first figure.
    answer: str = ""
    lead_figure: str = ""

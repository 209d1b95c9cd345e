"""The data that views are drawn from: one result, or several side by side."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal

from pollbench.analysis.errors import InputError
from pollbench.analysis.findings.cautions import caveats
from pollbench.analysis.findings.study import unfinished_findings
from pollbench.analysis.findings.summary import sweep_findings
from pollbench.analysis.result import Result
from pollbench.analysis.statistics.points import Repeats, group, parameter_keys, table_points
from pollbench.analysis.store.records import Findings, Readings
from pollbench.analysis.views import Row


def findings_of(result: Result) -> Findings:
    """The stored findings; for a run that was cut short before it had any, those of a sweep."""
    stored = result.findings
    if stored.complete or stored.views or stored.results or stored.claims:
        return stored
    found = unfinished_findings if "experiment" in result.parameters else sweep_findings
    return replace(found(result), complete=False)


def is_search_row(row: Row) -> bool:
    """One repeat of a search or of one of RFC 2544's tests. Only those have a goal or a phase."""
    return "repeat" in row and ("goal" in row or "phase" in row)


def measured_table(results: Sequence[Result]) -> Literal["trials", "results"]:
    """Where the repeats of a point are: a search's trials are only its steps."""
    searched = [
        bool(result.findings.results)
        if result.manifest.kind == "search"
        else any(map(is_search_row, result.findings.results))
        for result in results
    ]
    for result, found in zip(results, searched, strict=True):
        stepped = result.manifest.kind == "search" or any(
            t.point.get("phase") for t in result.records
        )
        if not found and (any(searched) or (stepped and not result.findings.complete)):
            raise InputError(
                f"{result.folder} has no finished search to set beside another run",
                "Complete it with --resume, or name runs of the same scenario.",
            )
    return "results" if any(searched) else "trials"


def run_names(results: Sequence[Result]) -> list[str]:
    """The shortest ends of the folders' paths that differ."""
    paths = [result.folder.resolve().parts for result in results]
    for length in range(1, max(map(len, paths))):
        names = ["/".join(parts[-length:]) for parts in paths]
        if len(set(names)) == len(names):
            return names
    return [f"{parts[-1]} ({number})" for number, parts in enumerate(paths, start=1)]


def _splits(point: Repeats, column: str) -> bool:
    return len({row.get(column) for row in point.rows}) > 1


class Dataset:
    """With several results, each row has the further parameter `run`."""

    def __init__(self, results: Sequence[Result], names: Sequence[str] = ()) -> None:
        self.runs = dict(zip(names or run_names(results), results, strict=True))
        self.caveats = caveats(*results)
        keys = [key for result in results for key in parameter_keys(result)]
        self.parameters = list(dict.fromkeys(["run", *keys] if len(results) > 1 else keys))

    def _tag(self, name: str) -> Row:
        return {"run": name} if len(self.runs) > 1 else {}

    @cached_property
    def trials(self) -> list[Row]:
        return [row for name, run in self.runs.items() for row in run.trial_rows(**self._tag(name))]

    @cached_property
    def results(self) -> list[Row]:
        return [
            row | self._tag(name) for name, run in self.runs.items() for row in run.findings.results
        ]

    def rows(self, table: str) -> list[Row]:
        return self.trials if table == "trials" else self.results

    def repeats(self, table: str) -> list[Row]:
        """A row per repeat. In a study, one experiment may search where the next one sweeps."""
        if not any("experiment" in run.parameters for run in self.runs.values()):
            return self.rows(table)
        searches = [row for row in self.results if is_search_row(row)]
        not_swept = {"calibration", *(row["experiment"] for row in searches)}
        return [*(row for row in self.trials if row["experiment"] not in not_swept), *searches]

    def keys(self, table: str) -> list[str]:
        """The columns that identify a point. A setting's name may also be that of a reading."""
        rows = self.rows(table)
        if table == "trials":
            asked = {"run"}.union(*(run.parameters for run in self.runs.values()))
            return [key for key in self.parameters if key in asked]
        present = set().union(*rows)
        keys = [key for key in self.parameters if key in present]
        # Rows of one repeat that the parameters do not tell apart are different findings.
        for name in dict.fromkeys(k for row in rows for k, v in row.items() if isinstance(v, str)):
            if name not in keys and any(_splits(p, name) for p in group(rows, [*keys, "repeat"])):
                keys.append(name)
        return keys

    def points(self, table: str) -> list[Repeats]:
        return table_points(self.rows(table), self.keys(table))

    def details(self, trial: Row) -> Readings:
        name = str(trial["run"]) if len(self.runs) > 1 else next(iter(self.runs))
        return self.runs[name].details(int(str(trial["trial"])))

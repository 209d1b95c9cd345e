"""Lists the nested facts of a manifest, and those in which two runs differ."""

from collections.abc import Iterator, Sequence
from typing import Any

from pollbench.analysis.result import Result

_MOST_LISTED = 6


def flattened(data: Any, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Nested facts as (dotted name, text) pairs."""
    if isinstance(data, dict):
        for key, value in data.items():
            yield from flattened(value, f"{prefix}.{key}" if prefix else str(key))
    elif isinstance(data, list) and any(isinstance(item, dict | list) for item in data):
        yield from flattened(dict(enumerate(data)), prefix)
    elif isinstance(data, list):
        yield prefix, ", ".join(map(str, data)) or "none"
    else:
        yield prefix, "unknown" if data is None else str(data)


def listed(items: Sequence[str], separator: str = "; ") -> str:
    more = f"{separator}and {len(items) - _MOST_LISTED} more" if len(items) > _MOST_LISTED else ""
    return separator.join(items[:_MOST_LISTED]) + more


def fact_notes(base: Result, new: Result) -> Iterator[str]:
    ours, theirs = base.manifest, new.manifest
    if ours.scenario != theirs.scenario:
        yield f"The scenarios differ: {ours.scenario} against {theirs.scenario}."
    for what, sides in (
        (
            "hosts",
            [{"names": list(m.hosts), "host": list(m.hosts.values())} for m in (ours, theirs)],
        ),
        ("labs", [{"kind": m.lab_kind, "pair": m.lab} for m in (ours, theirs)]),
    ):
        before, after = (dict(flattened(side)) for side in sides)
        changed = [
            f"{name} ({before.get(name, 'unknown')[:80]} against {after.get(name, 'unknown')[:80]})"
            for name in before | after
            if before.get(name) != after.get(name)
        ]
        if changed:
            yield f"The {what} differ, which may explain any change: {listed(changed)}."

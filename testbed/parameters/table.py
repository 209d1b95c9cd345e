"""Every key that any scenario accepts: the common ones, and those that the parts declare."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from pollbench.analysis.errors import InputError, suggest
from pollbench.testbed.parameters import core, forwarder, pace, traffic
from pollbench.testbed.parameters.choosing import Parts
from pollbench.testbed.parameters.point import Declared, Param
from pollbench.testbed.probes.table import PROBES

# Those that most runs are made of.
MAIN_KEYS = (
    *("dut", "dut_command", "policy", "latency_budget", "vacation", "nf", "link"),
    *("rate", "size", "duration", "repeats", "precision"),
)


def _keys_of(chooser: str, parts: Mapping[str, Declared]) -> Iterator[Param]:
    """Each applies only where its part is chosen."""
    for name, part in parts.items():
        yield from (replace(p, when={chooser: (name,), **p.when}) for p in part.parameters)


def _add(table: dict[str, Param], param: Param) -> None:
    """Parts may share a key, each with its own range and default."""
    first = table.setdefault(param.key, param)
    if first is param:
        return
    choosers = [table.get(next(iter(each.when), "")) for each in (first, param)]
    of_parts = all(chooser and isinstance(chooser.kind, Parts) for chooser in choosers)
    if not of_parts or (type(first.kind), first.scope) != (type(param.kind), param.scope):
        owner = next((f"{key}={names[0]}" for key, names in param.when.items()), "a part")
        raise InputError(
            f"{owner} declares {param.key}, which is already a key with another meaning",
            "Rename it there.",
        )
    table[param.key] = replace(first, also=(*first.also, param))


def gather(topics: Mapping[str, Iterable[Param]]) -> tuple[dict[str, Param], dict[str, list[str]]]:
    """These keys with those of the parts that they choose, and the keys of each topic."""
    queues = {topic: list(params) for topic, params in topics.items()}
    table: dict[str, Param] = {}
    keys: dict[str, list[str]] = {}
    for topic, params in queues.items():
        for param in params:
            if param.key not in table:
                keys.setdefault(topic, []).append(param.key)
            _add(table, param)
            if isinstance(param.kind, Parts):
                queues[param.kind.topic] += _keys_of(param.key, param.kind.known)
    return table, keys


@cache
def common() -> tuple[dict[str, Param], dict[str, list[str]]]:
    """Put together on first use, because the packages that add parts import ours."""
    always_on = [param for probe in PROBES for param in probe.parameters]
    topics = {"run": core.PARAMS, "policy": pace.PARAMS, "dut": (), "functions": ()}
    more = {"traffic": traffic.PARAMS, "ports": forwarder.PARAMS, "generator": (), "link": ()}
    return gather({**topics, **more, "probes": always_on})


def __getattr__(name: str) -> Any:
    if name not in ("PARAMS", "TOPICS"):
        raise AttributeError(name)
    return common()[name == "TOPICS"]


def _texts(value: object) -> list[str]:
    if isinstance(value, list | tuple):
        return [str(each) for each in value]
    return str(value).split(",")


def with_files(params: Mapping[str, Param], *givens: Mapping[str, object]) -> dict[str, Param]:
    """The table with the parts of the files that these settings name, as they are now."""
    table = dict(params)
    for key, chooser in params.items():
        if not isinstance(kind := chooser.kind, Parts):
            continue
        texts = (text for given in givens if key in given for text in _texts(given[key]))
        parts = {path: kind.load(path) for text in texts for path in kind.files(text)}
        if parts:
            table[key] = replace(chooser, kind=kind.knowing(parts))
        for param in _keys_of(key, parts):
            _add(table, param)
        for path, part in parts.items():
            if unknown := sorted(part.defaults.keys() - common()[0].keys()):
                cause = f"{path} has a default for '{unknown[0]}', which is no common key"
                raise InputError(cause, suggest(unknown[0], table))
    return table

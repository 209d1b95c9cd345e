"""Describes a run for its result folder, and decides whether a folder may be resumed."""

import hashlib
import inspect
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pollbench import __version__
from pollbench.analysis.errors import InputError
from pollbench.analysis.result import read_manifest
from pollbench.analysis.store import records
from pollbench.analysis.store.records import Manifest, Request
from pollbench.scenarios.framework.base import Scenario
from pollbench.scenarios.framework.table import SCENARIOS
from pollbench.testbed import build
from pollbench.testbed.hosts.rig import Rig
from pollbench.testbed.parameters.kinds import Capture, File
from pollbench.testbed.trials.bench import Checked
from pollbench.testbed.trials.plan import Plan

_BEFORE_THE_MANIFEST = {records.JOURNAL_FILE, records.DETAILS_FOLDER, records.LOGS_FOLDER}
_MOST_KEPT_BYTES = 16 << 20
_FACTS_THAT_MUST_HOLD = ("cpu_model", "kernel", "dpdk", "online_cpus")


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _input_files(plan: Plan) -> dict[str, File]:
    kinds = {key: param.kind for key, param in plan.points[0].params.items()}
    return {
        str(point[key]): kind
        for key, kind in kinds.items()
        if isinstance(kind, File)
        for point in plan.points
        if point.get(key)
    }


def _own_file(scenario: Scenario) -> list[str]:
    return [file] if (file := vars(type(scenario)).get("file")) else []


def kept_files(scenario: Scenario, plan: Plan) -> dict[str, bytes]:
    """The user's files that go into the result. A capture may hold what is not theirs to share."""
    inputs = [name for name, kind in _input_files(plan).items() if not isinstance(kind, Capture)]
    paths = {name: Path(name) for name in (*_own_file(scenario), *inputs)}
    small = {name: p for name, p in paths.items() if p.stat().st_size <= _MOST_KEPT_BYTES}
    return {name: path.read_bytes() for name, path in small.items()} | plan.sources


def describe_request(
    scenario: Scenario, plan: Plan, given: Mapping[str, object], hashes: Mapping[str, str]
) -> Request:
    own, title = _own_file(scenario), scenario.title()
    ours = type(scenario).__module__.startswith("pollbench.scenarios.")
    named = [title] if ours or (title in SCENARIOS and SCENARIOS[title] is type(scenario)) else []
    files = {name: _sha256(Path(name)) for name in own}
    files |= {name: hashes[name] for name in (*_input_files(plan), *plan.sources)}
    keys, arguments = json.loads(json.dumps([dict(given), scenario.arguments()], default=str))
    return Request(next(iter((*own, *named)), None), keys, arguments, files)


def describe_run(
    scenario: Scenario, plan: Plan, rigs: Sequence[Rig], checks: Sequence[Checked]
) -> Manifest:
    first = plan.points[0]
    settings = {key: list(dict.fromkeys(point[key] for point in plan.points)) for key in first}
    hashes = {"dataplane source": build.source_hash()}
    hashes |= {name: digest for checked in checks for name, digest in checked.hashes.items()}
    # A class that was typed at a prompt has no file.
    with suppress(OSError, TypeError):
        hashes["scenario source"] = _sha256(Path(inspect.getfile(type(scenario))))
    hashes |= {name: _sha256(Path(name)) for name in _input_files(plan)}
    hashes |= {path: hashlib.sha256(source).hexdigest() for path, source in plan.sources.items()}
    return Manifest(
        scenario=scenario.title(),
        description=scenario.description(),
        created_at=datetime.now(UTC).isoformat(timespec="seconds"),
        pollbench_version=__version__,
        seed=first.integer("seed"),
        settings=settings,
        hashes=hashes,
        lab_kind=rigs[0].lab.kind,
        lab=[rig.lab.describe() for rig in rigs],
        hosts={name: facts for rig in rigs for name, facts in rig.facts.items()},
        caveats=list(dict.fromkeys(caveat for checked in checks for caveat in checked.caveats)),
        kind=scenario.kind,
        worse=plan.worse,
    )


def earlier_manifest(folder: Path, *, resume: bool) -> Manifest | None:
    """Refuses a folder that a run must not write to. None if the run starts from nothing."""
    try:
        content = {entry.name for entry in folder.iterdir()} if folder.exists() else set()
    except OSError as error:
        raise InputError(
            f"cannot use {folder}: {error.strerror}", "Choose another --out."
        ) from None
    if not content:
        return None
    if not resume:
        raise InputError(
            f"{folder} is not empty", "Choose another --out, or add --resume to go on with its run."
        )
    visible = {name for name in content if not name.endswith(".partial")}
    journal = folder / records.JOURNAL_FILE
    if visible <= _BEFORE_THE_MANIFEST and not (journal.exists() and journal.stat().st_size):
        return None
    return read_manifest(folder)


def _identity(manifest: Manifest) -> dict[str, Any]:
    # The user's own files first: what is built from them changes with them.
    hashes = sorted(manifest.hashes.items(), key=lambda item: item[0].endswith(".so"))
    return {
        "the scenario": manifest.scenario,
        **{f"the key {key}": values for key, values in manifest.settings.items()},
        **{f"the hash of {name}": digest[:12] for name, digest in hashes},
        "the lab": manifest.lab,
        **{
            f"{fact} of {host}": facts.get(fact)
            for host, facts in manifest.hosts.items()
            for fact in _FACTS_THAT_MUST_HOLD
        },
    }


def check_unchanged(folder: Path, earlier: Manifest, current: Manifest) -> None:
    then, now = _identity(earlier), _identity(current)
    for name in then | now:
        if then.get(name) != now.get(name):
            raise InputError(
                f"cannot resume {folder}: {name} has changed from {then.get(name)} to "
                f"{now.get(name)}",
                "Put it back as it was, or start a new run with another --out.",
            )

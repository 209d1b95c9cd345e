"""Plans a stored result's run again, for another lab or a later release."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from pollbench.analysis.errors import InputError
from pollbench.analysis.result import Result
from pollbench.analysis.store.records import source_path
from pollbench.analysis.views import Value
from pollbench.scenarios.framework.base import Scenario
from pollbench.scenarios.framework.execution import Campaign, plan_campaign
from pollbench.scenarios.framework.table import SCENARIOS, find_scenario
from pollbench.scenarios.tune import Tune
from pollbench.scenarios.versus import Versus
from pollbench.testbed.lab import Lab

# The scenarios that have commands of their own.
_COMMANDS: dict[str, Callable[..., Scenario]] = {"tune": Tune, "versus": Versus}


def _bring_back(stored: Result, name: str, digest: str, notice: Callable[[str], None]) -> None:
    """Under the same name, since a point is known by the names of its files."""
    path, copy = Path(name), source_path(stored.folder, name, digest)

    def matches(file: Path) -> bool:
        return file.is_file() and hashlib.sha256(file.read_bytes()).hexdigest() == digest

    if matches(path):
        return
    problem = f"{name} {'has changed since that run' if path.exists() else 'is missing'}"
    if not matches(copy):
        raise InputError(problem, f"Put it back: its SHA-256 was {digest}.")
    if path.exists() or not path.resolve().is_relative_to(Path.cwd()):
        raise InputError(problem, f"Put {copy} in its place.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(copy.read_bytes())
    notice(f"{name} is restored from {copy}")


def _values(campaign: Campaign, key: str) -> set[Value]:
    return {point.get(key) for point in campaign.plan.points} - {None}


def _from_settings(stored: Result, scenario: Scenario, labs: Sequence[Lab]) -> Campaign:
    """For a result that has every key's values, and does not say which the user gave."""
    given: dict[str, Sequence[Value]] = {
        key: found
        for key, values in stored.manifest.settings.items()
        if (found := [value for value in values if value is not None])
    }
    if stored.manifest.lab_kind != labs[0].kind:
        given.pop("link", None)
    campaign = plan_campaign(scenario, labs, given)
    # A default that follows another key must not become a sweep of its own.
    for key in [key for key, values in given.items() if len(values) > 1]:
        rest = {other: values for other, values in given.items() if other != key}
        fewer = plan_campaign(scenario, labs, rest)
        if _values(fewer, key) == _values(campaign, key):
            given, campaign = rest, fewer
    return campaign


def plan_again(stored: Result, labs: Sequence[Lab], notice: Callable[[str], None]) -> Campaign:
    manifest, request = stored.manifest, stored.manifest.request
    name = request.scenario if request else manifest.scenario
    findable = name and (name.endswith(".py") or name in SCENARIOS or name in _COMMANDS)
    if not name or not findable or (manifest.kind == "versus" and not request):
        raise InputError(
            f"{stored.folder} does not say how its scenario, {manifest.scenario}, was started",
            "Run it as you did then, and give both folders to `pollbench compare`.",
        )
    for file, digest in request.files.items() if request else ():
        _bring_back(stored, file, digest, notice)
    make = _COMMANDS.get(name) or find_scenario(name)
    if request is None:
        return _from_settings(stored, make(), labs)
    return plan_campaign(make(**request.arguments), labs, request.keys)


def set_by_the_lab(stored: Result, new: Result) -> list[str]:
    """The keys that have one value in each run, and not the same: defaults that follow the lab."""

    def only(settings: Mapping[str, Sequence[Value]], key: str) -> Value:
        values = [value for value in settings.get(key, ()) if value is not None]
        return values[0] if len(values) == 1 else None

    then, now = stored.manifest.settings, new.manifest.settings
    pairs = {key: {only(then, key), only(now, key)} for key in stored.parameters}
    return [key for key, pair in pairs.items() if len(pair) == 2 and None not in pair]

"""Keeps the released import path of each module and name that has moved."""

import importlib
import sys
from collections.abc import Sequence
from functools import partial
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

# For each folder, the modules that moved into it from the top of its package.
_INTO_FOLDERS = {
    "analysis.store": "records writer histogram facts",
    "analysis.statistics": "stats contrast points",
    "analysis.findings": "summary sentences cautions searches claims evidence study "
    "claims_table dataset",
    "scenarios.framework": "base experiment study scale execution manifest table "
    "zero_loss optional",
    "scenarios.tune": "objectives policies",
    "testbed.hosts": "host connection transport process rig secret ssh",
    "testbed.trials": "plan bench runner verdict siblings",
    "testbed.provisioning": "provision",
    "testbed.duts": "preload",
    "testbed.traffic": "load_profile",
    "scenarios.papers": "metronome contention tx_batching mempool kernel_polling",
}
MOVED = {
    f"{folder.partition('.')[0]}.{name}": f"{folder}.{name}"
    for folder, names in _INTO_FOLDERS.items()
    for name in names.split()
} | {
    "scenarios.tune_findings": "scenarios.tune.findings",
    "analysis.metronome_model": "scenarios.papers.metronome.model",
    "analysis.batching": "scenarios.papers.tx_batching.model",
    "analysis.mempool": "scenarios.papers.mempool.findings",
    "scenarios.kernel_claims": "scenarios.papers.kernel_polling.claims",
    "analysis.kernel_paths": "scenarios.papers.kernel_polling.findings",
    "analysis.corunner": "scenarios.corunner.findings",
    "testbed.parameters.kernel": "testbed.duts.socket_echo",
    "analysis.contention": "scenarios.papers.contention",
}
# By today's module: a released name, and what it is called now, as NAME or MODULE:NAME.
RENAMED = {
    "analysis.columns": {"never_negative": "analysis.metrics:never_negative"},
    "analysis.statistics.points": {"Point": "Repeats"},
    "analysis.store.records": {"Kind": "RunKind"},
    "scenarios.framework.table": {"mistake_in": "testbed.registry:mistake_in"},
    "scenarios.papers.contention.keys": {"Flows": "FlowList"},
    "scenarios.rfc2544.back_to_back": {"TEST": "BackToBack"},
    "scenarios.rfc2544.latency": {"TEST": "Latency"},
    "scenarios.rfc2544.loss": {"TEST": "Loss"},
    "scenarios.rfc2544.recovery": {"TEST": "Recovery"},
    "scenarios.rfc2544.reset": {"TEST": "Reset"},
    "scenarios.tune.objectives": {"Outcome": "Candidate"},
    "testbed.agent.meters.base": {"Meter": "HostMeter"},
    "testbed.agent.meters.events": {"Event": "PerfEvent"},
    "testbed.inventory.hosts": {"Host": "InventoryHost"},
    "testbed.parameters.forwarder": {"PerQueue": "testbed.parameters.kinds:PerQueue"},
    "testbed.parameters.functions": {"CryptoDevice": "testbed.parameters.kinds:Device"},
    "testbed.parameters.pace": {"Policy": "testbed.parameters.c_parts:CPart"},
    "testbed.parameters.tuning": {"Frequency": "Megahertz"},
    "testbed.provisioning.provision": {
        name: f"testbed.provisioning.playbook:{name}"
        for name in ("SETTINGS", "DEFAULTS", "SUDO_ASKS")
    },
}


def _renamed(module: str, name: str) -> object:
    if name not in RENAMED[module]:
        raise AttributeError(f"module 'pollbench.{module}' has no attribute '{name}'")
    home, _, new = RENAMED[module][name].rpartition(":")
    return getattr(importlib.import_module(f"pollbench.{home or module}"), new)


class _WithOldNames(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        vars(module)["__getattr__"] = partial(_renamed, module.__name__.removeprefix("pollbench."))


def _new_name(name: str) -> str | None:
    inner = name.removeprefix("pollbench.")
    old = next((old for old in MOVED if f"{name}.".startswith(f"pollbench.{old}.")), None)
    return old and f"pollbench.{MOVED[old]}{inner.removeprefix(old)}"


class Finder:
    """Makes both names one module, so that its classes are the same under either."""

    def find_spec(self, name: str, path: Sequence[str] | None, *_: object) -> ModuleSpec | None:
        if not name.startswith("pollbench."):
            return None
        if name.removeprefix("pollbench.") in RENAMED and (
            spec := PathFinder.find_spec(name, path)
        ):
            spec.loader = _WithOldNames(name, str(spec.origin))
            return spec
        return ModuleSpec(name, self) if _new_name(name) else None  # type: ignore[arg-type]

    def create_module(self, _: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(str(_new_name(module.__name__)))

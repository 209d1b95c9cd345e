"""The built-in scenarios, and those in a user's own file."""

import importlib.util
import inspect
import sys
import traceback
from collections.abc import Mapping
from pathlib import Path

from pollbench.analysis.errors import InputError, PollbenchError, suggest
from pollbench.scenarios.base import Scenario
from pollbench.scenarios.contention.paper import Contention
from pollbench.scenarios.corunner import CoRunning
from pollbench.scenarios.experiment import Experiment
from pollbench.scenarios.kernel_polling import KernelPolling
from pollbench.scenarios.mempool import Mempool
from pollbench.scenarios.metronome import Metronome
from pollbench.scenarios.papers import Papers
from pollbench.scenarios.policies import Policies
from pollbench.scenarios.quickstart import Quickstart
from pollbench.scenarios.rfc2544 import scenarios as rfc2544
from pollbench.scenarios.sleep_precision import SleepPrecision
from pollbench.scenarios.sweep import Sweep
from pollbench.scenarios.tx_batching import TxBatching
from pollbench.testbed.text_files import read_text

SCENARIOS: dict[str, type[Scenario]] = {
    scenario.name: scenario
    for scenario in (
        Quickstart,
        Sweep,
        *rfc2544.ALL,
        Metronome,
        TxBatching,
        Mempool,
        Contention,
        CoRunning,
        SleepPrecision,
        KernelPolling,
        Papers,
        Policies,
    )
}


def mistake_in(path: Path, error: BaseException) -> InputError:
    """An exception from a user's scenario, as a message that names their line."""
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
    line = error.lineno if isinstance(error, SyntaxError) else (lines or [None])[-1]
    where = f"{path}, line {line}" if line else str(path)
    return InputError(f"{where}: {type(error).__name__}: {error}", "Fix the scenario's file.")


def _load(path: Path) -> type[Scenario]:
    read_text(path)  # Python's own message would not name the encoding
    path = path.resolve()
    spec = importlib.util.spec_from_file_location(f"pollbench_scenario_{path.stem}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except PollbenchError:
        raise
    except (Exception, SystemExit) as error:
        raise mistake_in(path, error) from None
    own = {
        value
        for value in vars(module).values()
        if inspect.isclass(value) and issubclass(value, Scenario) and value.__module__ == spec.name
    }
    whole = {scenario for scenario in own if not issubclass(scenario, Experiment)}
    leaves = [scenario for scenario in whole if not whole & set(scenario.__subclasses__())]
    if len(leaves) != 1:
        raise InputError(
            f"{path} defines {len(leaves)} scenarios",
            "Define one subclass of pollbench.Scenario in it.",
        )
    if not isinstance(leaves[0].defaults, Mapping):
        raise InputError(f"{path}: `defaults` is no dict", 'Write defaults = {"rate": "1Mpps"}.')
    return leaves[0]


def find_scenario(name: str) -> type[Scenario]:
    if name.endswith(".py"):
        return _load(Path(name))
    if name not in SCENARIOS:
        raise InputError(f"there is no scenario '{name}'", suggest(name, SCENARIOS))
    return SCENARIOS[name]

"""pollbench: what each way of waiting for packets costs in latency, CPU and watts.

The names in `__all__` are the public interface. They load on first use, which keeps the command
line quick to start.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pollbench.analysis.errors import InputError, LabError
    from pollbench.analysis.result import Result
    from pollbench.scenarios.base import Scenario
    from pollbench.scenarios.execution import run

__version__ = "0.1.0"
__all__ = ["InputError", "LabError", "Result", "Scenario", "run"]

_HOMES = {
    "InputError": "analysis.errors",
    "LabError": "analysis.errors",
    "Result": "analysis.result",
    "Scenario": "scenarios.base",
    "run": "scenarios.execution",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pollbench' has no attribute '{name}'")
    return getattr(importlib.import_module(f"pollbench.{_HOMES[name]}"), name)

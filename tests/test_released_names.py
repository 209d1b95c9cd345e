"""Each line of released-names.txt has a released module and its public names."""

import importlib
from pathlib import Path

import pollbench

# Helpers of mechanisms that have been replaced as a whole.
GONE = {
    *("KNOBS", "Section", "usable", "hash_programs", "check_yaml", "KERNEL_DUTS"),
    *("MAX_CHAIN_LENGTH", "pollbench.testbed.parameters.functions.PARAMS"),
}


def test_released_modules_have_their_names():
    missing = []
    for line in (Path(__file__).parent / "released-names.txt").read_text().splitlines():
        module, *names = line.split()
        found = importlib.import_module(module)
        kept = (name for name in names if not {name, f"{module}.{name}"} & GONE)
        missing += [f"{module}.{name}" for name in kept if not hasattr(found, name)]
    assert missing == []


def test_a_class_is_the_same_under_its_old_path():
    from pollbench.scenarios.base import Scenario
    from pollbench.testbed import bench

    assert (Scenario, bench.Bench) == (pollbench.Scenario, pollbench.Bench)

"""Every key that any scenario accepts. A key's `when` and default see only those before it."""

from pollbench.testbed.parameters import (
    core,
    corunner,
    forwarder,
    functions,
    kernel,
    pace,
    traffic,
    tuning,
)

_MODULES = {
    "run": core,
    "kernel": kernel,
    "policy": pace,
    "functions": functions,
    "traffic": traffic,
    "ports": forwarder,
    "host": tuning,
    "corunner": corunner,
}
PARAMS = {param.key: param for module in _MODULES.values() for param in module.PARAMS}
TOPICS = {topic: [param.key for param in module.PARAMS] for topic, module in _MODULES.items()}
# Those that most runs are made of.
MAIN_KEYS = (
    *("dut", "dut_command", "policy", "latency_budget", "vacation", "nf", "link"),
    *("rate", "size", "duration", "repeats", "precision"),
)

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

PARAMS = {
    param.key: param
    for module in (core, kernel, pace, functions, traffic, forwarder, tuning, corunner)
    for param in module.PARAMS
}

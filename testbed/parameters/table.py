"""Every key that any scenario accepts. A key's `when` and default see only those before it."""

from pollbench.testbed.parameters import core, forwarder, functions, kernel, pace, traffic, tuning

PARAMS = {
    param.key: param
    for module in (core, kernel, pace, functions, traffic, forwarder, tuning)
    for param in module.PARAMS
}

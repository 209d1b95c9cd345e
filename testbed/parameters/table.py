"""Every key that any scenario accepts. A key's `when` and default see only those before it."""

from pollbench.testbed.parameters import core, forwarder, functions, pace, traffic, tuning

PARAMS = {
    param.key: param
    for module in (core, pace, functions, traffic, forwarder, tuning)
    for param in module.PARAMS
}

from pollbench.testbed.parts import ProbeKind
from pollbench.testbed.registry import Registry, is_ours

# Ours watch every trial. Another package's would change every run's cost, so the key `probe` asks.
PROBES = tuple(Registry[ProbeKind]("probes", ProbeKind, is_ours).values())
OPTIONAL_PROBES = Registry[ProbeKind]("probes", ProbeKind, lambda module: not is_ours(module))

"""The probes. Settings come first, so that the instruments find them in force."""

from collections.abc import Callable

from pollbench.testbed.corunners.probe import CoRunner
from pollbench.testbed.parts import Probe
from pollbench.testbed.probes.instruments import Instruments
from pollbench.testbed.probes.tuning import Tuning
from pollbench.testbed.rig import Rig

# The co-runner is last, because it is waited for once the instruments have stopped.
PROBES: tuple[Callable[[Rig], Probe], ...] = (Tuning, Instruments, CoRunner)

from pollbench.testbed.parts import DutKind
from pollbench.testbed.registry import Registry

DUTS = Registry[DutKind]("duts", DutKind)

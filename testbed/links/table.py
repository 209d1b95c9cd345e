from pollbench.testbed.parts import LinkKind
from pollbench.testbed.registry import Registry

LINKS = Registry[LinkKind]("links", LinkKind)

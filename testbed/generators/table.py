from pollbench.testbed.parts import GeneratorKind
from pollbench.testbed.registry import Registry

GENERATORS = Registry[GeneratorKind]("generators", GeneratorKind)

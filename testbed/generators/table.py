from pollbench.testbed.generators import builtin
from pollbench.testbed.parts import GeneratorKind

GENERATORS: dict[str, GeneratorKind] = {
    "pollbench": builtin.KIND,
}

from pollbench.testbed.generators import builtin, moongen, pktgen
from pollbench.testbed.parts import GeneratorKind

GENERATORS: dict[str, GeneratorKind] = {
    "pollbench": builtin.KIND,
    "moongen": moongen.KIND,
    "pktgen": pktgen.KIND,
}

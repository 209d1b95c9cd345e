from pollbench.testbed.duts import dataplane, external
from pollbench.testbed.parts import DutKind

DUTS: dict[str, DutKind] = {
    "dataplane": dataplane.KIND,
    "testpmd": external.TESTPMD,
    "command": external.COMMAND,
}

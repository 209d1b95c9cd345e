from pollbench.testbed.duts import dataplane, external, socket_echo, xdp
from pollbench.testbed.parts import DutKind

DUTS: dict[str, DutKind] = {
    "dataplane": dataplane.KIND,
    "testpmd": external.TESTPMD,
    "xdp": xdp.KIND,
    "socket": socket_echo.KIND,
    "command": external.COMMAND,
}

"""The links, fastest first."""

from pollbench.testbed.links import cable, replay, shared_memory, veth
from pollbench.testbed.parts import LinkKind

LINKS: dict[str, LinkKind] = {
    "cable": cable.KIND,
    "memif": shared_memory.MEMIF,
    "vhost": shared_memory.VHOST,
    "veth": veth.KIND,
    "replay": replay.KIND,
}

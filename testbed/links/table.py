"""The links, fastest first."""

from pollbench.testbed.links import cable, replay, shared_memory
from pollbench.testbed.parts import LinkKind

LINKS: dict[str, LinkKind] = {
    "cable": cable.KIND,
    "memif": shared_memory.MEMIF,
    "vhost": shared_memory.VHOST,
    "replay": replay.KIND,
}

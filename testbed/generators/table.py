from typing import Literal

from pollbench.testbed.generators import builtin, moongen, pktgen, scripted
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.parts import GeneratorKind

GENERATORS: dict[str, GeneratorKind] = {
    "pollbench": builtin.KIND,
    "moongen": moongen.KIND,
    "pktgen": pktgen.KIND,
}

Ability = Literal["count", "profile", "series", "loss_times"]

# What a scenario may need beyond a point's keys, and the generators that have it.
_ABILITIES: dict[Ability, tuple[str, tuple[str, ...]]] = {
    "count": ("send an exact number of frames", ("pollbench", "moongen")),
    "profile": ("change the rate within a trial", ("pollbench", "moongen")),
    "series": ("report traffic over time", ("pollbench",)),
    "loss_times": ("tell when frames were lost", ("pollbench",)),
}


def require(point: Point, *abilities: Ability) -> None:
    """Refuse a point whose generator lacks one of these."""
    name = point.text("generator")
    needed = (_ABILITIES[ability] for ability in abilities)
    scripted.refuse(name, {what: name not in able for what, able in needed})

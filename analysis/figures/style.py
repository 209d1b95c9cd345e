"""The one style of all figures: sizes for a paper's column, and a look for each line."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.colors import to_hex, to_rgb

from pollbench.analysis.declarations import baseline
from pollbench.analysis.views import Row

WIDTH_INCHES = 3.5
PNG_DPI = 260
RC: dict[Any, Any] = {
    "font.family": "DejaVu Sans",
    "font.size": 7.5,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "legend.handlelength": 2.8,
    "legend.columnspacing": 1.2,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e2e2e2",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "hatch.linewidth": 0.5,
    # Publishers refuse Type 3 fonts.
    "pdf.fonttype": 42,
    # Labels come from users and hosts: a dollar sign is a dollar sign.
    "text.parse_math": False,
}

# Okabe and Ito's palette, which colour-blind readers can tell apart, and a few more.
_COLOURS = {
    "busy": "#d55e00",
    "metronome": "#0072b2",
    "interrupt": "#009e73",
    "backoff": "#e69f00",
    "auto": "#cc79a7",
    "testpmd": "#4d4d4d",
    "xdp": "#7f8c1f",
    "socket": "#6a3d9a",
    "command": "#7b4b2a",
    # The socket DUT's paths. NAPI has the DUT's own colour.
    "threaded": "#56b4e9",
    "threaded-busy-poll": "#a50f15",
    "busy-poll-socket": "#b8a500",
    "kbp": "#8c8c8c",
    "ee-kbp": "#1b7837",
    "deferred": "#c51b7d",
    "preferred-busy-poll": "#35978f",
    # The deployed rules.
    "ovs-sleep": "#5e3c99",
    "grout": "#8c510a",
    "vpp-adaptive": "#00a5c4",
    "l3fwd-power": "#66a61e",
    "dpdk-pmgmt": "#252525",
}
# A line takes its colour from the first of these keys whose value has one.
FAMILY_KEYS = ("policy", "receive_path", "dut")
_OTHER_COLOURS = ("#332288", "#aa4499", "#44aa99", "#999933", "#882255", "#777777")
# Grey print loses the colours, so each line also has its own marker, dashes and hatching.
_MARKERS = "osD^vPXph<>dH8"
_DASHES = ((), (4, 1.5), (6, 1.5, 1.5, 1.5), (2, 1), (8, 2), (4, 1, 1, 1, 1, 1), (3, 3))
_HATCHES = ("", "////", "....", "xxxx", "\\\\\\\\", "----", "++++")


@dataclass(frozen=True)
class Look:
    colour: str
    slot: int

    @property
    def line(self) -> dict[str, Any]:
        dashes = _DASHES[self.slot % len(_DASHES)]
        return {
            "color": self.colour,
            "marker": _MARKERS[self.slot % len(_MARKERS)],
            "linestyle": (0, dashes) if dashes else "-",
        }

    @property
    def hatch(self) -> str:
        return _HATCHES[self.slot % len(_HATCHES)]


def _shade(colour: str, rank: int) -> str:
    """The colour itself for rank 0, then lighter and darker in turn."""
    target = float(rank % 2)
    weight = min(0.6, 0.35 * ((rank + 1) // 2))
    red, green, blue = (part + (target - part) * weight for part in to_rgb(colour))
    return to_hex((red, green, blue))


def looks(lines: Sequence[Row]) -> list[Look]:
    """A policy, or a DUT that has none, keeps its colour everywhere; its variants are shades."""
    families = [
        next((str(p[key]) for key in FAMILY_KEYS if p.get(key) in _COLOURS), "") for p in lines
    ]
    # Several lines that all poll busily are about something other than the policy.
    if len(families) > 1 and set(families) == {baseline()}:
        families = [""] * len(families)
    own_slots = {name: slot for slot, name in enumerate(_COLOURS) if name in families}
    spare = (slot for slot in range(len(lines) + len(_COLOURS)) if slot not in own_slots.values())
    seen: Counter[str] = Counter()
    found = []
    for family in families:
        rank = seen[family]
        seen[family] += 1
        if family:
            slot = next(spare) if rank else own_slots[family]
            found.append(Look(_shade(_COLOURS[family], rank), slot))
        else:
            found.append(Look(_OTHER_COLOURS[rank % len(_OTHER_COLOURS)], next(spare)))
    return found

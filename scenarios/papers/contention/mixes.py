"""Mixes of flows: how they are written, and the ways to place them on sockets."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from pollbench.analysis.errors import InputError

# Every packet of a synthetic flow takes this many reads, which swamp the driver's own.
SYNTHETIC_READS = 256
SYN_MAX, REFERENCE = "SYN-MAX", "REFERENCE"
PAPER_WORKLOADS = {
    "IP": "l3",
    "MON": "l3+monitor",
    "FW": "l3+monitor+firewall",
    "RE": "l3+monitor+dedup",
    "VPN": "l3+monitor+aes",
}
CHAINS = {
    **PAPER_WORKLOADS,
    SYN_MAX: f"synthetic:ops=0:reads={SYNTHETIC_READS}",
    # Its array fits in the cache while it is alone, so that it is as sensitive as a flow can be.
    REFERENCE: f"synthetic:ops=0:reads={SYNTHETIC_READS}:cache-percent=50",
}
MOST_FLOWS = 16
_HOW = "Write flows as in MON/RE or 2xMON/FW, with // between sockets."

# The workload of each flow, socket by socket.
Mix = tuple[tuple[str, ...], ...]


def _flows(text: str) -> list[str]:
    match = re.fullmatch(r"(?:([1-9]\d{0,3})x)?(\S.*)", text.strip(), re.A)
    if not match:
        raise InputError("the mix has a gap where a flow belongs", _HOW)
    name = match[2].upper() if match[2].upper() in CHAINS else match[2]
    return int(match[1] or 1) * [name]


def parse_mix(text: str) -> Mix:
    mix = tuple(
        tuple(flow for part in socket.split("/") for flow in _flows(part))
        for socket in text.split("//")
    )
    if (count := len(flows_of(mix))) > MOST_FLOWS:
        raise InputError(f"the mix has {count} flows", f"Give {MOST_FLOWS} at most.")
    return mix


def mix_text(mix: Mix) -> str:
    def socket_text(flows: Sequence[str]) -> str:
        runs = ((name, len(list(run))) for name, run in itertools.groupby(flows))
        return "/".join(name if count == 1 else f"{count}x{name}" for name, count in runs)

    return "//".join(map(socket_text, mix))


def flows_of(mix: Mix) -> list[str]:
    return [flow for socket in mix for flow in socket]


def competitors_of(mix: Mix) -> list[tuple[str, ...]]:
    """For each flow in turn, the others on its socket."""
    return [socket[:n] + socket[n + 1 :] for socket in mix for n in range(len(socket))]


def _deals(left: Counter[str], sockets: int, cores: int) -> Iterator[Mix]:
    if left.total() > sockets * cores:
        return
    if not left.total():
        yield ()
        return
    names = sorted(+left)
    # Sockets are alike, so the next one may as well take a flow of the first workload.
    counts = [range(name == names[0], left[name] + 1) for name in names]
    for taken in itertools.product(*counts):
        if sum(taken) <= cores:
            socket = Counter(dict(zip(names, taken, strict=True)))
            for rest in _deals(left - socket, sockets - 1, cores):
                yield (tuple(socket.elements()), *rest)


def placements(flows: Sequence[str], sockets: int, cores: int, most: int = 50_000) -> list[Mix]:
    """Every distinct way to deal the flows to equal sockets of `cores` cores."""
    deals = list(itertools.islice(_deals(Counter(flows), sockets, cores), most + 1))
    if len(deals) > most:
        raise InputError("there are too many placements to rank", "Use fewer workloads or sockets.")
    return sorted({tuple(sorted(deal)) for deal in deals})

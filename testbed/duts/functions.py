"""What a point's network functions need beyond their own keys, and what they cannot do."""

from pollbench.analysis.errors import InputError
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.forwarder import chains
from pollbench.testbed.parameters.kinds import PCI_ADDRESS
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.parameters.traits import Trait

# By IP version: the outer header; ESP's header, IV, longest padding and ICV; the repeated stamp.
_ESP_GROWTH_BYTES = {4: 20 + 57 + 12, 6: 40 + 57 + 12}


def _runs(point: Point, trait: Trait) -> bool:
    return point.has("nf", trait) or point.has("finish_nf", trait)


def _generates_flow_table(point: Point) -> bool:
    return _runs(point, Trait.MATCHES_FLOWS) and point["flows_file"] is None


def traffic_keys(point: Point) -> tuple[str, ...]:
    """The keys of the traffic that the DUT's tables are built from, so that it must restart."""
    return ("flows", "ip", "protocol") if _generates_flow_table(point) else ()


def _crypto_card(lab: Lab, point: Point) -> str | None:
    if not _runs(point, Trait.ENCRYPTS):
        return None
    device = str(point["crypto_device"] or lab.dut.crypto_device)
    return device if PCI_ADDRESS.fullmatch(device) else None


def eal_arguments(lab: Lab, point: Point) -> list[str]:
    card = _crypto_card(lab, point)
    return ["-a", card] if card else []


def options(lab: Lab, point: Point) -> list[str]:
    words = []
    if _generates_flow_table(point):
        words += [
            f"--flows={point['flows']}",
            f"--flows-ip=ipv{point['ip']}",
            f"--flows-protocol={point['protocol']}",
        ]
    if _runs(point, Trait.ENTERS_TUNNEL):
        words.append("--ipsec-stamp=1")
    if card := _crypto_card(lab, point):
        words.append(f"--crypto-device={card}")
    return words


def _validate_chain(point: Point, chain: list[str]) -> None:
    parts = point.parts("nf", "finish_nf")
    ends = (Trait.ENTERS_TUNNEL, Trait.LEAVES_TUNNEL)
    passed = [t for name in chain for t in parts[name.partition(":")[0]].traits if t in ends]
    if point["pattern"] != "pcap" and passed[:1] == [Trait.LEAVES_TUNNEL]:
        raise InputError(
            "nf: the generator sends no ESP, so ipsec-in would drop every frame",
            "Use nf=ipsec+ipsec-in.",
        )
    if passed[-1:] != [Trait.ENTERS_TUNNEL] or not point.has("link", Trait.HAS_MTU):
        return
    largest = point.integer("max_frame_bytes") - _ESP_GROWTH_BYTES[point.integer("ip")]
    if max(point.frame_sizes) > largest:
        raise InputError(
            f"size: in an ESP tunnel, frames of size {point['size']} would exceed the link's MTU",
            f"Give sizes of up to {largest}, or raise max_frame_bytes.",
        )


def validate(lab: Lab, point: Point) -> None:
    for chain in chains(point):
        _validate_chain(point, chain + chains(point, "finish_nf")[0])
    if _generates_flow_table(point) and (
        point["destinations"] != "flows" or point["pcap"] or point["src_ip"] or point["dst_ip"]
    ):
        raise InputError(
            f"nf: {point['nf']} would know none of these frames' five-tuples",
            "Use the usual addresses and no pcap, or list the five-tuples in flows_file.",
        )
    if _crypto_card(lab, point) and not point.has("link", Trait.CABLED):
        raise InputError(
            "crypto_device: a card needs the hugepages and PCI access of a cabled lab",
            "Use ipsec_mb or openssl on virtual links.",
        )

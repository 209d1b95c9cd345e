"""Why frames were lost, where the DUT's counters or its ICMP errors tell."""

from collections.abc import Callable

OVER_MTU = "the frames are over the DUT's MTU"
_CAUSES = {
    "the DUT has no route for the test addresses (198.18.0.0/15 or 2001:2::/48, unless dst_ip "
    "gives others)": ("dut_drops_no_route", "gen_told_no_route"),
    "the DUT's flow table lacks the test flows": ("dut_drops_no_flow",),
    "the DUT found no neighbour for the next hop": ("gen_told_no_neighbour",),
    OVER_MTU: ("gen_told_over_mtu",),
    "the DUT's function takes untagged IP packets only": ("dut_drops_not_ip",),
    "the DUT's function cannot take frames that long": ("dut_drops_segmented", "dut_drops_no_room"),
    "the DUT's firewall denies them": ("dut_drops_firewall",),
}


def known_causes(counted: Callable[[str], object]) -> list[str]:
    """`counted` is asked whether a column has any count."""
    return [cause for cause, columns in _CAUSES.items() if any(map(counted, columns))]

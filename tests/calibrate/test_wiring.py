import re
from contextlib import contextmanager
from dataclasses import replace

import pytest

from pollbench.analysis.errors import LabError
from pollbench.testbed.doctor import wiring
from pollbench.testbed.doctor.finding import point_with
from pollbench.testbed.doctor.wiring import Answer, Port
from pollbench.testbed.hosts.rig import open_rig
from pollbench.testbed.kernel.network import own_network
from pollbench.testbed.lab import Lab, Node, local_lab
from pollbench.testbed.links.interfaces import packet_devices
from pollbench.testbed.parts import End
from tests.needs import need_root

NEAR, FAR = ("g0", "g1", "g2", "g3"), ("d0", "d1", "d2", "d3")
LAB = Lab("remote", Node("left", (2,), FAR), Node("right", (2,), NEAR))


def port(name):
    return Port("generator" if name in NEAR else "dut", name)


def answers(segments, speed_bps=10e9):
    """Each segment names the ports that hear each other. A port in none has no link."""
    joined = [segment.split() for segment in segments]
    return {port(name): Answer(False, None, frozenset()) for name in NEAR + FAR} | {
        port(name): Answer(True, speed_bps, frozenset(map(port, set(segment) - {name})))
        for segment in joined
        for name in segment
    }


def said(lab, found):
    return " | ".join(f"{f.status}: {f.text} {f.fix}" for f in wiring.judge(lab, found))


@pytest.mark.parametrize(
    ("segments", "expected"),
    [
        (["g0 d0", "g1 d1", "g2 d2", "g3 d3"], r"ok: .*right's g3 to left's d3 $"),
        (
            ["g0 d1", "g1 d2", "g2 d0", "g3 d3"],
            r"""problem: .*crossed.*g2 to left's d0.*\["d1", "d2", "d0", "d3"\]` for left""",
        ),
        (
            ["g0 d1", "g2 d2", "g3 d3"],
            r"""problem: the link of right's g1 is down; the link of left's d0 is down; """
            r""".*\["g0", "g2"\]` for right and .*\["d1", "d2"\]` for left""",
        ),
        (
            ["g0 g1", "d0", "d1", "g2 d2", "g3 d3"],
            r"problem: right's g0 hears right's g1;.*d0 hears no",
        ),
        (["g0 d0 g1 d1", "g2 d2", "g3 d3"], r"warning: .*switch"),
        (["g0 d1 g2", "g1 d0 d2", "g3 d3"], r"problem: right's g0 hears left's d1 and right's g2"),
    ],
)
def test_what_ports_hear_tells_the_cables_and_what_to_write(segments, expected):
    assert re.match(expected, said(LAB, answers(segments)))


def test_a_cable_that_carries_one_way_is_no_cable_and_another_speed_is_named():
    found = answers(["g0 d0", "g1 d1", "g2 d2", "g3 d3"], 25e9)
    found[port("d3")] = replace(found[port("d3")], heard=frozenset())
    assert re.match(r"problem: .*d3 hears no port.*line_rate: 25Gbps", said(LAB, found))


@contextmanager
def crossed_veth_pairs():
    """Each end has a namespace, as it would have a host. In one namespace, DPDK's af_packet
    driver refuses a port whose pid ^ ifindex equals another program's: that is its fanout id."""
    need_root("make a network namespace")
    with open_rig(local_lab()) as rig, own_network(rig.dut) as near, own_network(rig.dut) as far:
        for own, peer in (("g0", "d1"), ("g1", "d0")):
            near.run(f"ip link add {own} up type veth peer name {peer} netns {far.pid}")
            far.set_up(peer)
        point, roles = point_with(rig.lab), {"generator": NEAR[:2], "dut": FAR[:2]}
        ends = {
            role: End(getattr(rig, role), packet_devices(names, point), 2, launcher=net.launcher)
            for (role, names), net in zip(roles.items(), (near, far), strict=True)
        }
        lab = replace(LAB, **{r: replace(getattr(LAB, r), ports=own) for r, own in roles.items()})
        yield replace(rig, lab=lab), ends


def test_the_roll_call_finds_crossed_veth_pairs(quick):
    with crossed_veth_pairs() as (rig, ends):
        found = wiring.roll_call(rig, ends)
    assert re.match(r'problem: the cables are crossed.*\["d1", "d0"\]', said(rig.lab, found))


def test_a_refusal_that_points_to_the_log_quotes_it(quick):
    with crossed_veth_pairs() as (rig, ends):
        ends["dut"] = replace(ends["dut"], launcher=ends["generator"].launcher)
        with pytest.raises(LabError, match=r"(?s)found no port; its log ends.*SIOCGIFINDEX"):
            wiring.roll_call(rig, ends)

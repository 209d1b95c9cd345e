"""l2 and l3, and chains."""

import ipaddress
import random
from collections import Counter

import pytest

from tests.nf import router_cases
from tests.nf.frames import aged, frame, ip


def test_l2_changes_only_the_addresses_of_any_frame(forward):
    frames = router_cases.well_formed() + [data for _, data in router_cases.malformed()]
    outcome = forward("l2", [*frames[:5], b"runt", *frames[5:]])
    assert outcome.frames == outcome.readdressed(frames)
    assert outcome.drops == {"truncated": 1}


def test_l2_sends_to_the_paired_port(forward):
    inputs = [[frame(ip(id=port))] for port in range(4)]
    outcome = forward("l2", *inputs)
    assert outcome.ports == [outcome.readdressed(inputs[port ^ 1], port) for port in range(4)]


@pytest.mark.parametrize("burst", [1, 32, 256])
def test_l3_routes_as_scapy_would_and_counts_drops_by_reason(forward, burst):
    frames, survivors, drops = router_cases.mixed()
    outcome = forward("l3", frames, rx_burst=burst)
    assert outcome.drops == drops
    assert outcome.frames == outcome.readdressed(survivors)


@pytest.mark.parametrize(
    ("count", "clusters", "by_version"),
    [(250, 12, False), (28, 3, True), (29, 3, True), (500, 1, True)],
    ids=["mixed", "few", "just not few", "dense"],
)
def test_l3_takes_the_longest_prefix(forward, count, clusters, by_version):
    routes = router_cases.RandomRoutes(count, clusters, by_version)
    path = forward.file(*routes.lines)
    routes.check(forward("l3", routes.frames, [], routes_file=path, rx_burst=128))


@pytest.mark.parametrize("routes", [16, 100])
@pytest.mark.parametrize("version", [4, 6])
def test_l3_finds_one_bad_packet_among_good_ones(forward, version, routes):
    good, frames, drops = frame(ip(version)), [], Counter()
    for place, (reason, bad) in enumerate(router_cases.malformed()):
        frames += [*[good] * (place % 8), bad, *[good] * (7 - place % 8)]
        drops[reason] += 1
    outcome = forward("l3", frames, routes=routes, rx_burst=8)
    assert outcome.drops == drops
    assert outcome.frames == outcome.readdressed([aged(good)] * (7 * drops.total()))


def test_a_file_may_route_what_is_otherwise_unroutable(forward):
    frames = [frame(ip(dst=address)) for address in ("127.0.0.1", "224.0.0.5", "225.0.0.5")]
    routes = forward.file("0.0.0.0/0 0", "127.0.0.0/8 0", "224.0.0.0/24 0")
    outcome = forward("l3", frames, routes_file=routes)
    assert outcome.frames == outcome.readdressed(map(aged, frames[:2]))


@pytest.mark.parametrize("routes", [1, 16, 1_000_000])
def test_generated_routes_send_all_test_traffic_across(forward, routes):
    chance = random.Random(3)
    inputs, expected = router_cases.from_both_sides()
    addresses = [ipaddress.ip_address(chance.randrange(1 << 24, 127 << 24)) for _ in range(100)]
    anywhere = [frame(ip(dst=str(address))) for address in addresses]
    outcome = forward("l3", inputs[0] + anywhere, inputs[1], routes=routes)
    expected[1] += map(aged, anywhere)
    assert outcome.ports == [outcome.readdressed(expected[port], port) for port in (0, 1)]
    assert outcome.values["route_table_bytes"] < (1e6 if routes <= 16 else 50e6)


def test_a_chain_applies_its_functions_in_order(forward):
    frames = [frame(), frame(ip(ttl=1)), frame(ip(src="10.1.1.1")), frame(ip(6))]
    rules = forward.file("deny any 10.0.0.0/8 any any any")
    outcome = forward("l3+monitor+firewall", frames, rules_file=rules, monitor_capacity=8)
    assert outcome.frames == outcome.readdressed([aged(frames[0]), aged(frames[3])])
    assert outcome.drops == {"ttl_expired": 1, "firewall": 1}
    assert outcome.values["monitor_packets"] == 3


def test_a_mark_restarts_counts_but_not_levels(forward):
    streams = forward.streams([[frame(), frame(ip(ttl=1))]])
    with forward.started("l3+monitor", streams, monitor_capacity=8) as program:
        program.counters_when(lambda values: values["tx_packets"] == values["nf_drops"] == 1)
        program.request("mark")
        values = program.request("counters")["values"]
    assert values["nf_drops"] == values["drops_ttl_expired"] == values["monitor_packets"] == 0
    assert values["monitor_live_flows"] == 1


def test_each_synthetic_instance_does_its_own_amount_of_work(forward):
    frames = [frame()] * 100
    outcome = forward(
        "synthetic+synthetic:reads=50:ops=7:array-bytes=8192",
        frames,
        synthetic_reads=3,
        synthetic_array_bytes=1 << 20,
    )
    assert outcome.frames == outcome.readdressed(frames)
    assert (outcome.values["synthetic_reads"], outcome.values["synthetic_ops"]) == (5300, 700)
    assert outcome.values["synthetic_array_bytes"] == (1 << 20) + 8192

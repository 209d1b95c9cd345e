"""The functions that work on five-tuples: l3-em, l4, monitor, firewall and acl."""

import csv
import ipaddress
import random
import subprocess
import time
from collections import Counter

import pytest
from scapy.layers.inet import ICMP, TCP, UDP, IPOption_NOP
from scapy.layers.inet6 import IPv6ExtHdrDestOpt, IPv6ExtHdrFragment, IPv6ExtHdrHopByHop

from tests.nf.frames import SIDES, aged, frame, ip
from tests.program import read_pcap

HOSTS = {
    4: ["10.0.0.1", "10.0.1.129", "10.128.0.1", "192.0.2.7"],
    6: ["2001:db8::1", "2001:db8::1:0:0:1", "2001:db8:1::1", "a00:1::"],
}
PORTS = [0, 22, 23, 1024, 65535]
TRANSPORTS = {6: TCP, 17: UDP}


def random_flows(count, seed):
    """Distinct five-tuples that differ in little, as in the monitor's export."""
    chance, flows = random.Random(seed), {}
    while len(flows) < count:
        source, destination = chance.choices(HOSTS[chance.choice((4, 6))], k=2)
        protocol = chance.choice((1, 6, 17))
        ports = chance.choices(PORTS if protocol in TRANSPORTS else [0], k=2)
        flows[protocol, source, ports[0], destination, ports[1]] = None
    return list(flows)


def frame_of(flow, size=0):
    protocol, source, source_port, destination, destination_port = flow
    network = ip(src=source, dst=destination, **{"nh" if ":" in source else "proto": protocol})
    kind = TRANSPORTS.get(protocol)
    transport = kind(sport=source_port, dport=destination_port) if kind else ICMP()
    return frame(network, transport, bytes(size))


def read_export(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def flow_of(row):
    protocol, source, source_port, destination, destination_port = list(row.values())[:5]
    return int(protocol), source, int(source_port), destination, int(destination_port)


def generated(build_prefix, path, flows, *options):
    command = [build_prefix / "bin/pollbench-generator", f"--write-pcap={path}"]
    subprocess.run([*command, f"--count={flows}", f"--flows={flows}", *options], check=True)
    return path


@pytest.mark.parametrize(("nf", "rewrite"), [("l3-em", aged), ("l4", bytes)])
def test_exact_match_forwards_only_the_listed_flows(forward, nf, rewrite):
    flows = random_flows(300, seed=1)
    frames = [frame_of(flow) for flow in flows]
    listed = forward.file(
        *(" ".join(map(str, (*flow, i % 2))) for i, flow in enumerate(flows[:200]))
    )
    outcome = forward(nf, frames, [], flows_file=listed, rx_burst=256)
    assert outcome.drops == {"no_flow": 100}
    assert outcome.ports == [
        outcome.readdressed(map(rewrite, frames[port:200:2]), port) for port in (0, 1)
    ]


def test_only_the_router_checks_ttl_and_checksum(forward):
    frames = [frame(ip(ttl=1)), frame(ip(chksum=1))]
    assert forward("l3-em", frames).drops == {"ttl_expired": 1, "bad_checksum": 1}
    assert len(forward("l4", frames).frames) == 2


def test_generated_flows_cross_two_ports_both_ways(forward):
    back = frame(ip(src=SIDES[4][1], dst=SIDES[4][0]), UDP(sport=9, dport=1024))
    outcome = forward("l4", [frame()], [back])
    assert outcome.ports == [outcome.readdressed([back]), outcome.readdressed([frame()], 1)]


def test_l4_spreads_the_generators_flows_over_four_ports(forward, build_prefix, tmp_path):
    options = ("--ip=6", "--protocol=tcp", "--sizes=512")
    frames = read_pcap(generated(build_prefix, tmp_path / "flows.pcap", 1000, *options))
    outcome = forward("l4", frames, [], [], [], flows=1000, flows_ip="ipv6", flows_protocol="tcp")
    assert outcome.ports == [outcome.readdressed(frames[port::4], port) for port in range(4)]


def test_monitor_exports_each_flows_packets_bytes_and_times(forward, tmp_path):
    chance = random.Random(4)
    kinds = [(flow, frame_of(flow, size)) for flow in random_flows(150, 2) for size in (0, 333)]
    sent = chance.choices(kinds, k=3000)
    packets, sizes = Counter(flow for flow, _ in sent), Counter()
    for flow, data in sent:
        sizes[flow] += len(data) + 4
    frames, export, start_s = [data for _, data in sent], tmp_path / "flows.csv", time.time()
    outcome = forward("monitor", frames, monitor_export=export, monitor_capacity=150)
    rows = read_export(export)
    assert outcome.frames == outcome.readdressed(frames)
    assert sorted((flow_of(row), int(row["packets"]), int(row["bytes"])) for row in rows) == sorted(
        (flow, packets[flow], sizes[flow]) for flow in packets
    )
    assert outcome.values["monitor_bytes"] == sizes.total()
    for row in rows:
        assert start_s <= float(row["first_unix_s"]) <= float(row["last_unix_s"]) <= time.time() + 1


def test_a_full_monitor_counts_what_it_cannot_track(forward):
    frames = [frame_of(flow) for flow in random_flows(20, seed=3)]
    outcome = forward("monitor", frames * 2, monitor_capacity=8)
    assert len(outcome.frames) == 40
    assert outcome.values["monitor_packets"] == 16
    assert outcome.values["monitor_untracked_packets"] == 24


def test_idle_flows_expire_and_make_room(forward, tmp_path):
    filler, *flows = random_flows(14, seed=5)
    early, late = flows[:7], flows[6:]
    frames = [*map(frame_of, early), *[frame_of(filler)] * 2000, *map(frame_of, late)]
    export = tmp_path / "flows.csv"
    options = {"monitor_capacity": 8, "monitor_idle_ns": 10**7, "throttle_pps": 10_000}
    outcome = forward("monitor", frames, monitor_export=export, **options)
    rows = read_export(export)
    assert outcome.values["monitor_untracked_packets"] == 0
    assert sum(int(row["packets"]) for row in rows) == len(frames)
    assert Counter(flow_of(row) for row in rows if flow_of(row) != filler) == Counter(early + late)
    assert {flow_of(row) for row in rows if row["end_reason"] == "idle"} >= set(early)


def test_an_export_that_cannot_be_written_is_an_error(forward):
    streams = forward.streams([[frame()]])
    with forward.started("monitor", streams, monitor_export="/dev/full") as program:
        reply = program.request("stop")
    assert (reply["event"], reply["kind"]) == ("error", "lab")
    assert "incomplete" in reply["cause"]


def test_a_million_flows_are_matched_and_monitored(forward, build_prefix, tmp_path):
    capture = generated(build_prefix, tmp_path / "million.pcap", 10**6)
    with forward.started("l3-em+monitor", [f"rx_pcap={capture}"], flows=10**6) as program:
        done = program.counters_when(lambda v: v["tx_packets"] + v["nf_drops"] == 10**6)
    capture.unlink()
    assert done["values"]["monitor_live_flows"] == done["values"]["monitor_packets"] == 10**6


def random_rule(chance):
    hosts = HOSTS[chance.choice((4, 6))]
    protocol = chance.choice((None, 1, 6, 17))
    rule = [chance.choice(("allow", "deny")), protocol]
    for _ in ("source", "destination"):
        host = ipaddress.ip_address(chance.choice(hosts))
        network = ipaddress.ip_network((host, chance.randint(8, host.max_prefixlen)), strict=False)
        ports = sorted(chance.choices(PORTS, k=2)) if protocol in TRANSPORTS else None
        rule += [chance.choice([network] * 5 + [None]), chance.choice((ports, None))]
    return rule


def rule_matches(rule, flow):
    return rule[1] in (None, flow[0]) and all(
        (network is None or ipaddress.ip_address(address) in network)
        and (ports is None or ports[0] <= port <= ports[1])
        for network, ports, address, port in ((*rule[2:4], *flow[1:3]), (*rule[4:6], *flow[3:5]))
    )


def written(field):
    if isinstance(field, list):
        return "-".join(map(str, dict.fromkeys(field)))
    return "any" if field is None else str(field)


def test_firewall_obeys_the_first_rule_that_matches(forward):
    chance = random.Random(6)
    rules, flows = [random_rule(chance) for _ in range(30)], random_flows(500, seed=7)
    firsts = [next((r for r in rules if rule_matches(r, flow)), None) for flow in flows]
    assert {rule and rule[0] for rule in firsts} == {None, "allow", "deny"}
    frames = [frame_of(flow) for flow in flows]
    path = forward.file(*(" ".join(map(written, rule)) for rule in rules))
    outcome = forward("firewall", frames, rules_file=path)
    passed = [data for data, r in zip(frames, firsts, strict=True) if not r or r[0] == "allow"]
    assert outcome.frames == outcome.readdressed(passed)
    checked = sum(rules.index(rule) + 1 if rule else len(rules) for rule in firsts)
    assert outcome.values["firewall_rules_checked"] == checked


@pytest.mark.parametrize("count", [1, 8, 30, 1000])
def test_acl_gives_the_firewalls_answers(forward, count):
    chance = random.Random(count)
    path = forward.file(*(" ".join(map(written, random_rule(chance))) for _ in range(count)))
    frames = [frame_of(flow) for flow in random_flows(500, seed=8)]
    searched, classified = (
        forward(nf, frames, rules_file=path, rx_burst=256) for nf in ("firewall", "acl")
    )
    assert searched.frames
    assert searched.drops or count == 1
    assert (classified.frames, classified.drops) == (searched.frames, searched.drops)


def test_acl_holds_the_most_rules(forward):
    denied = [frame(ip(src=f"10.{n}.{n}.1")) for n in range(50)]
    searched, classified = (
        forward(nf, [frame(), frame(ip(6)), *denied], rules=100_000) for nf in ("firewall", "acl")
    )
    assert 2 <= len(classified.frames) < 30
    assert classified.frames == searched.frames


@pytest.mark.parametrize("nf", ["firewall", "acl"])
def test_ports_are_found_behind_options_and_extension_headers(forward, nf):
    networks = [
        ip(options=[IPOption_NOP()] * 8),
        ip(flags="MF"),
        ip(6) / IPv6ExtHdrHopByHop() / IPv6ExtHdrDestOpt(),
        ip(6) / IPv6ExtHdrFragment(m=1),
    ]
    denied, others = ([frame(each, TCP(dport=port)) for each in networks] for port in (22, 23))
    # What looks like a header in a later fragment is only data.
    later = (ip(frag=1, proto=6), ip(6) / IPv6ExtHdrFragment(offset=1, nh=6))
    others += [frame(network, TCP(dport=22)) for network in later]
    broken = [frame(ip(len=30), TCP()), frame(ip(6) / IPv6ExtHdrHopByHop(len=200))]
    broken.append(frame(ip(), TCP(dataofs=4)))
    rules = forward.file("deny tcp any any any 22")
    outcome = forward(nf, denied + others + broken, rules_file=rules)
    assert outcome.frames == outcome.readdressed(others)
    assert outcome.drops == {"firewall": 4, "truncated": 2, "bad_header": 1}


def test_test_traffic_is_checked_against_every_generated_rule(forward):
    outcome = forward("firewall", [frame(ip(4)), frame(ip(6))], rules=5000)
    assert (len(outcome.frames), outcome.values["firewall_rules_checked"]) == (2, 10_000)

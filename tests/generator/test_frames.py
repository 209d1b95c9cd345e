"""The generator's frames, against scapy."""

import ipaddress
import json
import struct
import subprocess
from collections import Counter

import pytest
from scapy.layers.inet import ICMP, IP, TCP, UDP
from scapy.layers.inet6 import ICMPv6ND_NA, ICMPv6ND_NS, ICMPv6NDOptDstLLAddr, IPv6
from scapy.layers.l2 import ARP, Ether

from tests.generator.rig import MS, Generator
from tests.program import eal, read_pcap, write_pcap

OWN_MAC, PEER_MAC = "02:00:00:00:01:00", "02:00:00:00:00:07"
STAMP_BYTES = 12


@pytest.fixture
def write(build_prefix, tmp_path):
    def run(*options):
        command = [build_prefix / "bin/pollbench-generator", f"--write-pcap={tmp_path}/out.pcap"]
        return subprocess.run([*command, *options], capture_output=True, check=False)

    return run


@pytest.fixture
def frames(write, tmp_path):
    def read(*options):
        result = write(f"--peer-mac={PEER_MAC}", *options)
        assert result.returncode == 0, result.stdout
        return read_pcap(tmp_path / "out.pcap")

    return read


def expected_frame(actual, size, ip, protocol, flow, reverse=False, body=b""):
    """Return what scapy builds from the documented rule, with the actual frame's stamp."""
    host, ports = 1 + flow % 65000, [1024 + flow // 65000, 9]
    sides = ["198.18.0.0", "198.19.0.0"] if ip == 4 else ["2001:2::", "2001:2:0:8000::"]
    addresses = [str(ipaddress.ip_address(side) + host) for side in sides]
    if reverse:
        addresses.reverse()
        ports.reverse()
    network = IP(id=0) if ip == 4 else IPv6()
    network.src, network.dst = addresses
    if protocol == "tcp":
        transport = TCP(sport=ports[0], dport=ports[1], flags="A", window=65535)
    else:
        transport = UDP(sport=ports[0], dport=ports[1], chksum=0 if ip == 4 else None)
    headers = Ether(src=OWN_MAC, dst=PEER_MAC) / network / transport
    payload = actual[len(headers) :][:STAMP_BYTES] + body
    return bytes(headers / payload.ljust(size - 4 - len(headers), b"\0"))


@pytest.mark.parametrize(
    ("ip", "protocol", "smallest"), [(4, "udp", 64), (4, "tcp", 70), (6, "udp", 78), (6, "tcp", 90)]
)
def test_frames_byte_for_byte(frames, write, ip, protocol, smallest):
    kind = [f"--ip={ip}", f"--protocol={protocol}", "--count=16", "--directions=2", "--flows=5"]
    sizes = [smallest, 333, 1518]
    payload = {64: 42, 70: 54, 78: 62, 90: 74}[smallest]
    for extra in ([], ["--redundancy=0.5"]):
        made = frames(*kind, f"--sizes={smallest},333,1518", *extra)
        assert len(made) == 16
        for i, frame in enumerate(made):
            number, reverse = divmod(i, 2)
            body = frame[payload + STAMP_BYTES :] if extra else b""
            size = sizes[number % 3]
            assert frame == expected_frame(frame, size, ip, protocol, number % 5, reverse, body)
            assert struct.unpack_from("=I", frame, payload + 8) == (number,)

    refusal = write(*kind, f"--sizes={smallest - 1}")
    assert refusal.returncode == 2
    assert f"at least {smallest} bytes" in json.loads(refusal.stdout)["cause"]


def test_flows_are_distinct(frames):
    made = frames("--flows=200000", "--count=200001")
    assert len({frame[26:38] for frame in made}) == 200_000
    assert made[131_000] == expected_frame(made[131_000], 64, 4, "udp", 131_000)


def test_destinations(frames):
    def addresses(*options):
        start, end = (38, 54) if "--ip=6" in options else (30, 34)
        return [ipaddress.ip_address(f[start:end]) for f in frames("--count=4000", *options)]

    networks = addresses("--destinations=networks")
    assert set(networks) == {ipaddress.ip_address(f"198.19.{n}.1") for n in range(256)}
    assert networks == addresses("--destinations=networks")
    assert networks != addresses("--destinations=networks", "--seed=1")
    anywhere = addresses("--destinations=random")
    assert {a.packed[0] for a in anywhere} == set(range(1, 224)) - {127}
    ipv6 = addresses("--destinations=random", "--ip=6")
    assert len(set(ipv6)) == 4000
    assert all(a in ipaddress.ip_network("2001:2:0:8000::/49") for a in ipv6)


def test_fixed_addresses_vary_the_source_port(frames):
    made = frames("--count=3", "--flows=2", "--dst-ip=198.18.0.2", "--dst-port=7")
    seen = [(p[IP].src, p[IP].dst, p.sport, p.dport) for p in map(Ether, made)]
    assert seen == [("198.18.0.1", "198.18.0.2", port, 7) for port in (1024, 1025, 1024)]


def test_redundancy_is_the_share_of_payloads_that_repeat(frames):
    made = frames("--count=40000", "--sizes=128", "--redundancy=0.3")
    counts = Counter(frame[42 + STAMP_BYTES :] for frame in made)
    assert sum(n for n in counts.values() if n > 1) == pytest.approx(12_000, rel=0.03)


def test_a_capture_keeps_sizes_flows_and_payloads_but_not_addresses(frames, tmp_path):
    ether, text = Ether(src=OWN_MAC, dst=OWN_MAC), bytes(range(200))
    captured = [
        ether / IP(src="192.0.2.1", dst="192.0.2.2") / UDP(sport=5, dport=6) / text,
        ether / IP(src="192.0.2.1", dst="192.0.2.2") / ICMP(),
        ether / IPv6(src="2001:db8::1", dst="2001:db8::2") / TCP(),
        ether / IP(src="192.0.2.1", dst="192.0.2.2") / UDP(sport=5, dport=6) / text[:30],
    ]
    path = write_pcap(tmp_path / "in.pcap", [bytes(frame) for frame in captured])
    made = frames("--count=4", "--pattern=pcap", f"--pcap={path}")
    assert [len(frame) + 4 for frame in made] == [246, 90, 76, 246]
    first, second, third, _ = map(Ether, made)
    assert (first[IP].src, first.sport) == (third[IP].src, third.sport)
    assert first[IP].dst.startswith("198.19.")
    assert bytes(first[UDP].payload)[STAMP_BYTES:] == text[STAMP_BYTES:]
    flow = (second.sport - 1024) * 65000 + int.from_bytes(made[1][36:38], "big") - 1
    assert made[1] == expected_frame(made[1], 90, 6, "tcp", flow)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--flows=1000001"], "--flows"),
        (["--sizes=64,,"], "--sizes"),
        (["--sizes=16001"], "at most 16000"),
        (["--peer-mac=02:00"], "--peer-mac"),
        (["--dst-ip=2001:2::1"], "--dst-ip"),
        (["--pattern=poisson"], "as fast as possible"),
        (["--pattern=profile", "--profile=5,1,4,1"], "point 2"),
        (["--pattern=pcap", f"--pcap={__file__}"], "cannot replay"),
        (["--flow=2"], "--flow is unknown"),
        (["--write-pcap=/dev/full"], "No space left"),
    ],
)
def test_bad_input(write, options, cause):
    result = write("--count=1", *options)
    error = json.loads(result.stdout)
    assert (result.returncode, error["kind"]) == (2, "input")
    assert cause in error["cause"]


def test_answers_neighbours_and_counts_nothing_of_others(build_prefix, tmp_path):
    ether = Ether(src=PEER_MAC, dst="ff:ff:ff:ff:ff:ff")
    asked = [
        ether / ARP(hwsrc=PEER_MAC, psrc="198.18.0.254", pdst="198.18.3.4"),
        ether / ARP(hwsrc=PEER_MAC, psrc="198.18.0.254", pdst="192.0.2.1"),
        ether / ARP(hwsrc=PEER_MAC, psrc="0.0.0.0", pdst="198.18.0.254"),
        ether / IPv6(src="fe80::7", dst="ff02::1:ff00:1") / ICMPv6ND_NS(tgt="2001:2::1"),
        ether / IPv6(src="::", dst="ff02::1:ff00:9") / ICMPv6ND_NS(tgt="2001:2::9"),
        ether / IP(src="198.19.0.1", dst="198.18.0.1") / UDP() / bytes(18),
    ]
    received = write_pcap(tmp_path / "rx.pcap", [bytes(frame) for frame in asked])
    vdev = f"net_pcap0,rx_pcap={received},tx_pcap={tmp_path}/tx.pcap"
    with Generator(build_prefix, eal(vdev, megabytes=64)) as generator:
        check = generator.request("check", timeout_ns=200 * MS)
        idle = generator.run(rate_pps=0, duration_ns=10 * MS)
        generator.stop()
    assert (check["link_up"], check["forwards"]) == (True, False)
    assert (idle["values"]["sent"], idle["values"]["window_s"]) == (0, 0.01)
    assert "latency" in idle["absent"]

    mac = check["ports"][0]["mac"]
    ether = Ether(src=mac, dst=PEER_MAC)
    arp = ether / ARP(op=2, hwsrc=mac, psrc="198.18.3.4", hwdst=PEER_MAC, pdst="198.18.0.254")
    advert = ICMPv6ND_NA(tgt="2001:2::1", R=0, S=1, O=1) / ICMPv6NDOptDstLLAddr(lladdr=mac)
    assert [f for f in read_pcap(tmp_path / "tx.pcap") if UDP not in Ether(f)] == [
        bytes(arp).ljust(60, b"\0"),
        bytes(ether / IPv6(src="2001:2::1", dst="fe80::7") / advert),
    ]


def test_buffers_keep_nothing_of_an_earlier_run(build_prefix, tmp_path):
    vdev = f"net_pcap0,tx_pcap={tmp_path}/tx.pcap"
    with Generator(build_prefix, eal(vdev, megabytes=64)) as generator:
        generator.run(count=2000, sizes=[1518], redundancy=0, receive=False)
        generator.run(count=2000, ip=6, protocol="tcp", receive=False)
        reply = generator.run(count=2000, sizes=[1518], receive=False)
        generator.stop()
    assert "received" in reply["absent"]
    payloads = {frame[42 + STAMP_BYTES :] for frame in read_pcap(tmp_path / "tx.pcap")[4000:]}
    assert payloads == {bytes(1460)}


def test_without_a_dut(build_prefix, tmp_path):
    with Generator(build_prefix, eal(f"net_vhost0,iface={tmp_path}/v", megabytes=64)) as generator:
        check = generator.request("check", timeout_ns=10 * MS)
        assert (check["link_up"], check["forwards"]) == (False, False)
        generator.start(rate_pps=1000, duration_ns=3_600_000 * MS)
        generator.stop()

"""The user's addresses, tags and captures: as the generator writes them, and through real DUTs."""

import gzip
import json
import lzma
import subprocess

import pytest
from scapy.all import IP, UDP, Dot1AD, Dot1Q, Ether, IPv6, Raw, rdpcap, wrpcap
from scapy.layers.l2 import CookedLinux, CookedLinuxV2
from scapy.layers.vxlan import VXLAN

import pollbench
from pollbench.testbed.generators.builtin import frame_options
from pollbench.testbed.lab import local_lab
from pollbench.testbed.traffic import traffic_of


def planned(**keys):
    return pollbench.Scenario().plan(local_lab(), keys).points


@pytest.fixture
def written(build_prefix, tmp_path):
    def written(count, **keys):
        (point,) = planned(**keys)
        words = [f"--write-pcap={tmp_path}/out.pcap", f"--count={count}"]
        words += frame_options(traffic_of(point, local_lab(), 1))
        subprocess.run([build_prefix / "bin/pollbench-generator", *words], check=True)
        return rdpcap(f"{tmp_path}/out.pcap")

    return written


def test_ranges_are_gone_through_together(written):
    macs = "02:00:00:00:00:ff-02:00:00:00:01:00"
    frames = written(4, src_ip="10.0.0.254-10.0.1.0", dst_ip="10.9.0.0/30", src_mac=macs)
    assert [f[IP].src for f in frames] == ["10.0.0.254", "10.0.0.255", "10.0.1.0", "10.0.0.254"]
    assert [f[IP].dst for f in frames] == ["10.9.0.1", "10.9.0.2"] * 2
    assert [f.src for f in frames] == macs.split("-") * 2
    flows = {(f[IP].src, f[IP].dst, f.sport) for f in written(600, src_ip="10.0.0.1-3", flows=300)}
    assert len(flows) == 300


def test_an_ipv6_range_chooses_the_version_and_carries(written):
    frames = written(2, dst_ip="2001:db8::ffff-2001:db8::1:0")
    assert [f[IPv6].dst for f in frames] == ["2001:db8::ffff", "2001:db8::1:0"]


def test_tags_and_a_tunnel_count_towards_the_size(written):
    (frame,) = written(1, vlan="100+200", vxlan=7, size=9216, dst_mac="02-00-00-00-00-09")
    assert len(frame) + 4 == 9216
    assert (frame.type, frame[Dot1AD].vlan, frame[Dot1AD].payload.vlan) == (0x88A8, 100, 200)
    assert frame[VXLAN].vni == 7 and frame[VXLAN][Ether].dst == "02:00:00:00:00:09"
    for packet in (frame[IP], frame[VXLAN][IP]):
        again = packet.copy()
        again.chksum = again.len = None
        assert bytes(again)[:20] == bytes(packet)[:20]
    assert len(written(1, vlan=5)[0][Dot1Q][IP]) == 64 - 22


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"src_ip": "10.0.0.9-10.0.0.1"}, "runs backwards"),
        ({"src_ip": "10.0.0.1/24"}, "host bits set"),
        ({"src_ip": "10.0.0.1", "dst_ip": "::1"}, "src_ip: 10.0.0.1 is not IPv6"),
        ({"dst_ip": "10.0.0.0/24", "flows": 10}, "some of the 254 addresses unused"),
        ({"vlan": "1+2+3"}, "has 3 tags"),
        ({"vlan": "1+2", "size": 64}, "at least 66 bytes"),
        ({"size": 9217}, "64 to 9216"),
        ({"rate": "capture"}, "needs a file"),
        ({"generator": "pktgen", "link": "veth", "vlan": 3}, "pktgen cannot take vlan"),
        ({"baseline": "nf=l2"}, "needs points with nf=l2, and points without"),
    ],
)
def test_refusals(keys, message):
    with pytest.raises(pollbench.InputError, match=message):
        planned(**keys)


@pytest.mark.parametrize("link", ["memif", "vhost"])
def test_jumbo_frames_come_back_whole_through_the_functions(quick, tmp_path, link):
    chains = ["l2", "l3+l4+monitor+firewall+crc"]
    keys = quick | {"size": 9216, "rate": "2kpps", "link": link, "ring_size": 1024}
    trials = pollbench.run("sweep", out=tmp_path, nf=chains, **keys).valid_trials
    assert len(trials) == 2 and (trials["received"] > 0.9 * trials["sent"]).all()


def packets(link=None, count=200):
    """Three flows of two sizes, at a mean of 2,000 frames a second."""
    for n in range(count):
        packet = IP(src=f"10.0.0.{n % 3}", dst="10.1.0.1") / UDP() / Raw(bytes(100 + 400 * (n % 2)))
        frame = link / packet if link else packet
        frame.time = 1e3 + n / 2000 + (n % 2 and n < count - 1) / 4000
        yield frame


ETHERNET = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")


@pytest.mark.parametrize(
    "link", [ETHERNET, None, CookedLinux(), CookedLinuxV2()], ids=lambda link: type(link).__name__
)
def test_every_link_type_gives_the_same_frames(build_prefix, tmp_path, link):
    wrpcap(str(tmp_path / "c.pcap"), list(packets(link)))
    argv = [build_prefix / "bin/pollbench-generator", f"--describe-pcap={tmp_path}/c.pcap"]
    found = json.loads(subprocess.check_output(argv))["values"]
    wanted = {"frames": 200, "least_bytes": 146, "most_bytes": 546, "flows": 3, "skipped": 0}
    assert {name: found[name] for name in wanted} == wanted


@pytest.mark.parametrize(("packing", "loop", "sent"), [(gzip, True, 2000), (lzma, False, 200)])
def test_a_packed_capture_at_its_own_pace(quick, tmp_path, packing, loop, sent):
    wrpcap(str(tmp_path / "c.pcap"), list(packets(ETHERNET)))
    (path := tmp_path / "packed").write_bytes(packing.compress((tmp_path / "c.pcap").read_bytes()))
    keys = quick | {"rate": "capture", "speed": 2, "loop": loop, "duration": "500ms"}
    result = pollbench.run("sweep", out=tmp_path / "out", pcap=path, **keys)
    (trial,) = result.valid_trials.to_dict("records")
    assert trial["rate_pps"] == pytest.approx(4000, rel=1e-4)
    assert trial["gen_intended"] == pytest.approx(sent, abs=1)
    assert "rate of 2 kpps" in (said := " ".join(result.manifest.caveats)) and "3 flows" in said
    (row,) = result.rows("results")
    assert row["day_core_hours"] == pytest.approx(24 * row["cpu_cores"])
    assert "core-hours" in " ".join(result.findings.summary)
    if loop:
        assert len(result.details(trial["trial"]).series["host_cpu"]["busy_cores"]) >= 2


def test_routes_that_miss_the_test_addresses_are_named(quick, tmp_path):
    (routes := tmp_path / "routes").write_text("198.19.0.0/25 0\n")
    result = pollbench.run("sweep", out=tmp_path / "out", routes_file=routes, **quick)
    assert "were lost: the DUT has no route for the test" in " ".join(result.findings.summary)

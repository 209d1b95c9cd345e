"""Routes, flows, rules and keys, read by the real forwarder."""

import re

import pytest

import pollbench
from tests.input.editors import EDITORS, SPREADSHEETS, UNREADABLE
from tests.nf.conftest import Forwarder
from tests.nf.frames import aged, frame, ip

ROUTES = "# prefix port next-hop\n10.0.0.0/8 0 02:00:00:00:00:07\n2001:db8::/32 0\n"
# By function: the option, and a file that decides what becomes of FRAMES.
FILES = {
    "l3": ("routes_file", ROUTES),
    "l4": ("flows_file", "udp 10.9.9.9 1024 10.0.0.2 9 0\nudp 10.9.9.9 1024 10.1.1.1 9 0\n"),
    "firewall": ("rules_file", "allow tcp any any any 1-5\ndeny udp any any 11.0.0.0/8 any\n"),
}
FRAMES = [frame(ip(src="10.9.9.9", dst=address)) for address in ("10.1.1.1", "11.1.1.1")]
TUNNEL = "0x1234 192.0.2.1 192.0.2.2 aes-gcm 00112233445566778899aabbccddeeff01020304\n"
EVERY_WAY = EDITORS | SPREADSHEETS


@pytest.fixture
def forward(build_prefix, tmp_path):
    return Forwarder(build_prefix / "bin/pollbench-forwarder", tmp_path)


def saved(forward, content):
    path = forward.folder / "table.csv"
    path.write_bytes(content)
    return path


@pytest.mark.parametrize(
    ("nf", "way"),
    [*(("l3", way) for way in EVERY_WAY), ("l4", "tabs"), ("firewall", "quoted commas")],
)
def test_a_table_means_the_same_however_it_was_saved(forward, nf, way):
    option, text = FILES[nf]
    (passed,) = forward(nf, FRAMES, **{option: saved(forward, EVERY_WAY[way](text))}).frames
    assert passed[30:34] == bytes([10, 1, 1, 1])
    assert nf != "l3" or passed[:6].hex() == "020000000007"


def bgp(prefix, peer="192.0.2.1", communities=""):
    return (
        f"TABLE_DUMP2|1|B|{peer}|64496|{prefix}|64496 {{1,2}}|IGP|{peer}|0|0|{communities}|NAG||\n"
    )


# Each routes 10.0.0.0/8 and 2001:db8::/32, and not 11.1.1.1.
OTHERS_ROUTES = {
    "l3fwd": "R10.0.0.0/8 0\nR11.0.0.0/8 15\nR2001:0db8:0000:0000:0000:0000:0000:0000/32 0\n",
    "bgpdump": bgp("10.0.0.0/8", communities="64496:100 " * 200)
    + bgp("10.0.0.0/8", "192.0.2.2")
    + bgp("2001:db8::/32", "2001:db8::1")
    + bgp("10.0.0.0/8", "192.0.2.3"),
    "ip route": """default via 192.0.2.1 dev eth0 proto dhcp metric 100
default via 192.0.2.2 dev eth1 metric 200
10.0.0.0/8 proto bird metric 32
\tnexthop via 192.0.2.1 dev eth0 weight 1
blackhole 11.1.1.0/24 proto static
11.1.1.0/24 via inet6 fe80::1 dev eth0 metric 50
local 11.1.1.1 dev lo table local proto kernel scope host src 11.1.1.1
default via fe80::1 dev eth0 proto ra metric 1024 expires 1798sec pref medium
""",
}


@pytest.mark.parametrize("tool", OTHERS_ROUTES)
def test_routes_as_other_tools_write_them(forward, tool):
    frames = [frame(ip(dst=address)) for address in ("10.1.1.1", "2001:db8::1", "11.1.1.1")]
    outcome = forward("l3", frames, routes_file=saved(forward, OTHERS_ROUTES[tool].encode()))
    assert outcome.frames == outcome.readdressed(map(aged, frames[:2]))
    assert outcome.drops == {"no_route": 1}


@pytest.mark.parametrize(
    ("rules", "denied", "checked"),
    [
        # l3fwd-acl: only the second is for UDP, which is 0x11.
        (
            "@0.0.0.0/0 10.0.0.0/8 0 : 65535 0 : 65535 6/0xfe\n"
            "@10.9.9.1/24 11.0.0.0/8 0:65535 0:65535 0x10/0xfe",
            1,
            4,
        ),
        (
            "R0.0.0.0/0 10.0.0.0/8 0 : 65535 0 : 65535 0x0/0x0 1\n"
            "@0.0.0.0/0 0.0.0.0/0 0 : 65535 0 : 65535 0/0",
            1,
            3,
        ),
        ("@0.0.0.0/0 0.0.0.0/0 0 : 65535 65000 : 65001 0x11/0xFF", 0, 2),
        ("@0.0.0.0/0\t0.0.0.0/0\t0 : 65535\t0 : 65535\t0x00/0x00\t0x0000/0x0000\t\n" * 3, 0, 2),
    ],
    ids=["masks", "route", "ports", "classbench"],
)
def test_rules_as_other_tools_write_them(forward, rules, denied, checked):
    outcome = forward("firewall", FRAMES, rules_file=saved(forward, rules.encode()))
    assert outcome.frames == outcome.readdressed(FRAMES[: 2 - denied])
    assert outcome.values["firewall_rules_checked"] == checked
    assert (
        forward("acl", FRAMES, rules_file=saved(forward, rules.encode())).frames == outcome.frames
    )


def test_keys_come_from_a_spreadsheet_too(forward):
    path = saved(forward, SPREADSHEETS["quoted commas"](TUNNEL))
    (sealed,) = forward("ipsec", FRAMES[:1], ipsec_keys_file=path).frames
    assert sealed[26:38].hex() == "c0000201c000020200001234"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        *((save(ROUTES), cause) for save, cause in UNREADABLE.values()),
        (b"Prefix;Port\r\n10.0.0.0/8;0\r\n", "line 1: 'Prefix' is not an IPv4 or IPv6 address"),
        (b"10.0.0.0/8;0,0\r\n", "line 1: '0' is not a MAC address"),
        (b"10.0.0.0/8;;02:00:00:00:00:07\r\n", "line 1: egress port '02:00:00:00:00:07'"),
        (b"10.0.0.0/8;0;#N/A\r\n", "line 1: #N/A is a spreadsheet's error"),
        (b'::/0,0\n"#REF!",0\n', "line 2: #REF! is a spreadsheet's error"),
        (b"BGP4MP|1|W|192.0.2.1|64496|10.0.0.0/8\n", "a dump of updates is no table"),
        (b"10.0.0.0/8 dev eth0 table 7\n", "line 1: routing by source or in several tables"),
    ],
    ids=[*UNREADABLE, "headings", "decimal comma", "empty cell", "N/A", "REF", "updates", "tables"],
)
def test_what_cannot_be_read_is_named(forward, content, cause):
    assert cause in forward.refusal("l3", routes_file=saved(forward, content))


def test_a_run_names_the_users_own_file_and_not_its_copy(quick, tmp_path):
    (path := tmp_path / "routes.csv").write_text("Prefix;Port\n")
    with pytest.raises(pollbench.InputError, match=re.escape(f"DUT: {path}, line 1: 'Prefix'")):
        pollbench.run("sweep", out=tmp_path / "out", routes_file=path)
    assert not (tmp_path / "out").exists()

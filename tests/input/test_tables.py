"""Routes, flows, rules and keys, read by the real forwarder."""

import re

import pytest

import pollbench
from tests.input.editors import EDITORS, SPREADSHEETS, UNREADABLE
from tests.nf.conftest import Forwarder
from tests.nf.frames import frame, ip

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
    ],
    ids=[*UNREADABLE, "headings", "decimal comma", "empty cell"],
)
def test_what_cannot_be_read_is_named(forward, content, cause):
    assert cause in forward.refusal("l3", routes_file=saved(forward, content))


def test_a_run_names_the_users_own_file_and_not_its_copy(quick, tmp_path):
    (path := tmp_path / "routes.csv").write_text("Prefix;Port\n")
    with pytest.raises(pollbench.InputError, match=re.escape(f"DUT: {path}, line 1: 'Prefix'")):
        pollbench.run("sweep", out=tmp_path / "out", routes_file=path)
    assert not (tmp_path / "out").exists()

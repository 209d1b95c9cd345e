"""Options and the files of routes, flows, rules and keys."""

import pytest

from tests.nf.frames import aged, frame, ip

KEY = "00112233445566778899aabbccddeeff"
TUNNEL = f"300 192.0.2.1 192.0.2.2 aes-gcm {KEY}01020304"
# The option that names a function's file, and a good line.
FILES = {
    "l3": ("routes_file", "10.0.0.0/8 0"),
    "l4": ("flows_file", "udp 10.0.0.1 1 10.0.0.2 2 0"),
    "firewall": ("rules_file", "deny udp any 1-5 ::/0 any"),
    "ipsec": ("ipsec_keys_file", TUNNEL),
}


@pytest.mark.parametrize(
    ("nf", "line", "cause"),
    [
        ("l3", "10.0.0.0/8", "only 1 of 2 fields"),
        ("l3", "10.0.0.0/8 0", "line 2 has a route for the same prefix"),
        ("l3", "10.0.0.1/8 0", "has bits set after its first 8"),
        ("l3", "10.0.0.0/33 0", "'33' is not a number from 0 to 32"),
        ("l3", "10.0.0/24 0", "'10.0.0' is not an IPv4 or IPv6 address"),
        ("l3", "::/0 1", "egress port '1' is not a number from 0 to 0"),
        ("l3", "::/0 0 02:00:00:00:00", "is not a MAC address"),
        ("l3", "::/0 é", "egress port '??'"),
        ("l3", "1" * 1001, "longer than 1000 characters"),
        ("l4", "udp 10.0.0.1 1 10.0.0.2 2 0", "an earlier line has the same flow"),
        ("l4", "udp 10.0.0.1 1 ::1 2 0", "one address is IPv4 and the other IPv6"),
        ("l4", "icmp 10.0.0.1 1 10.0.0.2 2 0", "protocol 1 has no ports"),
        ("firewall", "block any any any any any", "neither allow nor deny"),
        ("firewall", "deny any any 80 any any", "only tcp, udp and sctp have ports"),
        ("firewall", "deny tcp any 9-5 any any", "runs backwards"),
        ("firewall", "deny tcp any 80,443 any any", "more than 6 fields"),
        ("ipsec", TUNNEL, "an earlier line has the SPI 0x12c"),
        ("ipsec", f"301 ::1 ::2 aes-gcm {KEY}", "must be 40 hexadecimal digits"),
        ("ipsec", f"301 ::1 ::2 aes-cbc-sha1 {KEY}", "takes an HMAC key"),
        ("ipsec", f"301 ::1 aes-cbc-sha1 {KEY} {KEY}", "the cipher is not"),
    ],
)
def test_a_bad_line_is_named(forward, nf, line, cause):
    option, good = FILES[nf]
    path = forward.file("# a comment", good, "", line)
    refusal = forward.refusal(nf, **{option: path})
    assert refusal.startswith(f"{path}, line 4: ")
    assert cause in refusal
    assert KEY not in refusal


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"# nothing\n\n", "holds no rules"),
        ("deny any any any any any".encode("utf-16"), "UTF-16"),
        (b"deny any any any any any\r\n" * 100_001, "line 100001: more than 100000 rules"),
    ],
    ids=["empty", "utf-16", "too long"],
)
def test_a_bad_file_is_refused(forward, tmp_path, data, cause):
    (tmp_path / "rules").write_bytes(data)
    assert cause in forward.refusal("firewall", rules_file=tmp_path / "rules")


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_files_may_come_from_any_editor(forward, tmp_path, newline):
    lines = ["\ufeff# Routen für alle", "", " 10.0.0.0/8\t0 # to the core ", "2001:DB8::/32,0,"]
    (tmp_path / "routes").write_bytes(newline.join(lines).encode())
    frames = [frame(ip(dst=address)) for address in ("10.1.1.1", "2001:db8::1", "11.1.1.1")]
    outcome = forward("l3", frames, routes_file=tmp_path / "routes")
    assert outcome.frames == outcome.readdressed(map(aged, frames[:2]))


@pytest.mark.parametrize(
    ("nf", "options", "cause"),
    [
        ("l3+", {}, "there is no network function ''"),
        ("+".join(["l2"] * 9), {}, "more than 8 functions"),
        ("l3:routes=5", {}, "in the settings of l3"),
        ("synthetic:reads=many", {}, "in the settings of synthetic"),
        ("l3", {"routes": 1_000_001}, "--routes"),
        ("l3", {"routes_file": "missing"}, "cannot read routes from missing"),
        ("l2", {"rules": 5}, "--rules"),
        ("aes", {"crypto_device": "0000:ff:1f.7"}, "there is no crypto device"),
        ("monitor", {"monitor_export": "missing/flows.csv"}, "cannot write the monitor's export"),
    ],
)
def test_a_bad_option_is_refused(forward, nf, options, cause):
    assert cause in forward.refusal(nf, **options)

import random

import pytest
from scapy.layers.inet import IP, TCP
from scapy.layers.ipsec import ESP
from scapy.layers.l2 import Ether
from scapy.utils import checksum

from tests.nf.frames import SIDES, STAMP, aged, frame, ip, patched
from tests.nf.tunnels import SUITES, Tunnel

every_suite = pytest.mark.parametrize("suite", SUITES)
every_device = pytest.mark.parametrize("device", ["ipsec_mb", "openssl"])
DRIVERS = {"ipsec_mb": "crypto_aesni_mb", "openssl": "crypto_openssl"}


def plain_frames():
    """Every length of padding, in runs of either IP version: (is IPv6, frame)."""
    chance = random.Random(1)
    sizes = [*range(17), 1300]
    versions = chance.choices((4, 6), k=2 * len(sizes))
    return [
        (version == 6, frame(ip(version), payload=STAMP + chance.randbytes(size)))
        for version, size in zip(versions, sizes * 2, strict=True)
    ]


@every_suite
@every_device
def test_scapy_decrypts_what_is_sent(forward, suite, device):
    sent = plain_frames()
    frames = [data for _, data in sent]
    outcome = forward("ipsec", frames, ipsec_cipher=suite, crypto_device=device)
    assert outcome.values["crypto_driver"] == DRIVERS[device]
    sequences, opened = ([], []), []
    for (is_ipv6, _), data in zip(sent, outcome.frames, strict=True):
        opened.append(Tunnel.generated(suite, int(is_ipv6)).unwrap(data))
        outer = Ether(data).payload
        sequences[is_ipv6].append(outer[ESP].seq)
        assert STAMP not in data
        assert (outer.src, outer.dst) == SIDES[outer.version]
        assert len(data) == 14 + (40 + outer.plen if is_ipv6 else outer.len)
        assert is_ipv6 or checksum(data[14:34]) == 0
    assert opened == outcome.readdressed(frames)
    for numbers in sequences:
        assert numbers == list(range(numbers[0], numbers[0] + len(numbers)))


@every_suite
@every_device
def test_it_decrypts_what_scapy_sends_but_nothing_forged_or_replayed(forward, suite, device):
    tunnels = [Tunnel.generated(suite, number) for number in (0, 1)]
    sent = plain_frames()
    wrapped = [tunnels[is_ipv6].wrap(data, 1 + i) for i, (is_ipv6, data) in enumerate(sent)]
    last = tunnels[0].wrap(frame(), 100)
    # In the sequence number, the IV, the ciphertext and the ICV.
    forged = [patched(last, at, bytes([last[at] ^ 1])) for at in (41, 44, 70, len(last) - 1)]
    # One replay follows its original within a burst, and the others come in a later one.
    frames = [wrapped[0], *wrapped[:9], *forged, *wrapped[9:], *wrapped[:3], last]
    outcome = forward("ipsec-in", frames, ipsec_cipher=suite, crypto_device=device)
    assert outcome.drops == {"forged": 4, "replayed": 4}
    assert outcome.frames == outcome.readdressed([*(data for _, data in sent), frame()])


def test_inbound_takes_reordering_within_the_window_and_drops_the_rest(forward):
    tunnel = Tunnel.generated("aes-cbc-sha1", 0)
    good = tunnel.wrap(frame(), 2000)
    short = IP(good[14:-1])
    del short.len, short.chksum
    frames = [
        *(tunnel.wrap(frame(), sequence) for sequence in (5000, 4500, 10)),
        frame(),
        Tunnel("aes-cbc-sha1", 4, 0x1234, 0).wrap(frame(), 1),
        good[:14] + bytes(short),
        patched(good, 22, b"\x01"),
    ]
    outcome = forward("ipsec-in", frames, rx_burst=1)
    assert outcome.frames == outcome.readdressed([frame()] * 2)
    # RFC 4303 reads a number from before the window as one 2^32 later, which then fails the ICV.
    assert outcome.drops == {"forged": 1, "no_sa": 2, "bad_esp": 1, "bad_checksum": 1}


def test_each_queue_takes_its_own_tunnel_from_the_keys_file(forward):
    tunnels = [Tunnel("aes-gcm", 4, 1000, 7), Tunnel("aes-cbc-sha256", 4, 1001, 50)]
    keys = forward.file(*(tunnel.line() for tunnel in tunnels))
    inputs = [[frame(), frame(ip(6))], [frame(ip(), TCP())]]
    outcome = forward("ipsec", *inputs, ipsec_keys_file=keys)
    assert outcome.drops == {"no_sa": 1}
    for port, tunnel in enumerate(tunnels):
        opened = [tunnel.unwrap(data) for data in outcome.ports[1 - port]]
        assert opened == outcome.readdressed(inputs[port][:1], 1 - port)
    back = forward("ipsec-in", outcome.ports[1] + outcome.ports[0], ipsec_keys_file=keys)
    assert back.frames == back.readdressed([inputs[0][0], inputs[1][0]])


def test_two_queues_never_share_a_tunnel(forward):
    keys = forward.file(Tunnel("aes-gcm", 4, 1000, 7).line())
    with forward.started("ipsec", forward.streams([[], []]), ipsec_keys_file=keys) as program:
        assert "more Rx queues than IPv4 tunnels" in program.first["cause"]


def test_the_stamp_is_repeated_after_the_packet_and_padding_is_left_out(forward):
    short = frame(payload=STAMP)
    outcome = forward("l3+ipsec", [short + bytes(6)], ipsec_stamp=1)
    (data,) = outcome.frames
    assert data.endswith(STAMP)
    opened = Tunnel.generated("aes-cbc-sha1", 0).unwrap(data.removesuffix(STAMP))
    assert [opened] == outcome.readdressed([aged(short)])


def test_functions_share_a_device_that_the_eal_brought(forward):
    frames = [data for _, data in plain_frames()]
    device = {"vdevs": ["crypto_openssl_card"], "crypto_device": "crypto_openssl_card"}
    outcome = forward("ipsec+ipsec-in", frames, ipsec_stamp=1, **device)
    assert outcome.frames == outcome.readdressed(frames)
    assert outcome.values["crypto_driver"] == "crypto_openssl"

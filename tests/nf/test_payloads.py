"""The functions that change payloads: dedup and its decoder, aes and crc."""

import random
import struct
import zlib

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from scapy.layers.inet import ICMP, TCP, UDP

from tests.nf.frames import STAMP, frame, ip, patched

MAGIC = bytes.fromhex("d3d0c0de")
SMALL = {"dedup_store_bytes": 1 << 16, "dedup_fingerprints": 4096}
MASK = (1 << 64) - 1


def splitmix(index):
    bits = (index + 1) * 0x9E3779B97F4A7C15 & MASK
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 & MASK
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB & MASK
    return bits ^ bits >> 31


class Decoder:
    """The far end of dedup, written from the format in docs/functions.md."""

    GEAR = [0, *map(splitmix, range(1, 256))]

    def __init__(self, dedup_store_bytes, dedup_fingerprints):
        self.store, self.next = bytearray(dedup_store_bytes), 0
        self.places = [0] * dedup_fingerprints

    def decode(self, content):
        if content.startswith(MAGIC):
            crc, rest, content = content[4:8], content[12:], b""
            while rest:
                slot, lead, match, literal = struct.unpack_from("!IHHH", rest)
                start = self.places[slot] - lead
                content += rest[10 : 10 + literal] + self.store[start : start + match]
                rest = rest[10 + literal :]
            assert zlib.crc32(content).to_bytes(4, "big") == crc
        self.remember(content)
        return content

    def remember(self, content):
        fingerprint, anchors = 0, []
        for end, byte in enumerate(content, 1):
            fingerprint = (fingerprint << 2) + self.GEAR[byte] & MASK
            is_new = not anchors or fingerprint != anchors[-1][0]
            if end >= 32 and fingerprint >> 59 == 0 and is_new:
                anchors.append((fingerprint, end - 32))
        if anchors:
            start = self.next if self.next + len(content) <= len(self.store) else 0
            self.next = start + len(content)
            self.store[start : self.next] = content
            for fingerprint, offset in anchors:
                self.places[(splitmix(fingerprint) >> 32) * len(self.places) >> 32] = start + offset


def redundant_contents(count):
    """Fresh bytes and parts of old ones, at all alignments."""
    chance = random.Random(1)
    old = chance.randbytes(6000)

    def part():
        size, start = chance.randrange(450), chance.randrange(5500)
        return chance.choice((old[start : start + size], chance.randbytes(size // 2), bytes(size)))

    contents = [part() + part() + part() for _ in range(count)]
    return [*contents, b"", MAGIC, MAGIC + b"looks encoded", MAGIC + old[:900], old[:900]]


def headers(index):
    return ip(6 if index % 3 else 4), TCP() if index % 2 else UDP(sport=1024, dport=9)


def framed(contents):
    return [frame(*headers(index), STAMP + content) for index, content in enumerate(contents)]


def content_of(data):
    return data[data.index(STAMP) + len(STAMP) :]


def test_dedup_sends_valid_shorter_packets_that_a_model_decodes(forward):
    contents = redundant_contents(400)
    assert sum(map(len, contents)) > 3 * SMALL["dedup_store_bytes"]
    frames = framed(contents)
    outcome = forward("dedup", frames, **SMALL)
    encoded, decoder = [content_of(data) for data in outcome.frames], Decoder(**SMALL)
    assert [decoder.decode(content) for content in encoded] == contents
    assert outcome.frames == outcome.readdressed(framed(encoded))
    values = outcome.values
    assert values["dedup_bytes_in"] == sum(len(data) + 4 for data in frames)
    assert values["dedup_bytes_out"] == sum(len(data) + 4 for data in outcome.frames)
    assert values["dedup_bytes_out"] < 0.7 * values["dedup_bytes_in"]
    assert values["dedup_encoded_packets"] == sum(each.startswith(MAGIC) for each in encoded)


@pytest.mark.parametrize("sizes", [SMALL, {}])
def test_the_decoder_restores_every_byte(forward, sizes):
    repeated = STAMP + random.Random(2).randbytes(500)
    odd = [
        frame(payload=repeated),
        frame(payload=repeated) + b"trailer",
        frame(ip(chksum=1), UDP(chksum=2), repeated),
        frame(ip(), UDP(chksum=0), repeated),
        frame(ip(flags="MF"), UDP(), repeated),
        frame(ip(), ICMP(), repeated),
    ]
    frames = framed(redundant_contents(300)) + odd
    encoded = forward("dedup", frames, **sizes)
    decoded = forward("dedup-decode", encoded.frames, **sizes)
    assert decoded.frames == decoded.readdressed(frames)
    assert decoded.values["dedup_decoded_packets"] == encoded.values["dedup_encoded_packets"] > 200


def test_after_a_loss_the_decoder_drops_what_it_cannot_restore_and_goes_on(forward):
    first, second = (random.Random(seed).randbytes(800) for seed in (3, 4))
    frames = framed([first, first, second, second])
    encoded = forward("dedup", frames, **SMALL).frames
    decoded = forward("dedup-decode", encoded[1:], **SMALL)
    assert decoded.frames == decoded.readdressed(frames[2:])
    assert decoded.drops == {"undecodable": 1}


def payload_cases():
    chance = random.Random(5)
    return framed(chance.randbytes(size) for size in (0, 3, 4, 15, 16, 17, 100, 1400) * 10)


def encrypted(data):
    content = content_of(data)
    cipher = Cipher(algorithms.AES(bytes(range(16))), modes.CBC(bytes(16))).encryptor()
    return patched(data, len(data) - len(content), cipher.update(content))


def sealed(data):
    crc = zlib.crc32(data[:-4]).to_bytes(4, "little")
    return data[:-4] + crc if len(content_of(data)) >= 4 else data


@pytest.mark.parametrize("device", ["ipsec_mb", "openssl"])
def test_aes_encrypts_the_whole_blocks_after_the_stamp(forward, device):
    frames = payload_cases()
    outcome = forward("aes", frames, crypto_device=device)
    assert outcome.frames == outcome.readdressed(map(encrypted, frames))
    assert outcome.values["aes_bytes"] == sum(len(content_of(f)) // 16 * 16 for f in frames)


def test_crc_ends_the_payload_with_the_crc_of_the_frame(forward):
    frames = payload_cases()
    outcome = forward("crc", frames)
    assert outcome.frames == outcome.readdressed(map(sealed, frames))

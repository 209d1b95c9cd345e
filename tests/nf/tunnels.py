"""ESP tunnels as scapy sees them."""

from dataclasses import dataclass

from scapy.layers.inet import IP
from scapy.layers.inet6 import IPv6
from scapy.layers.ipsec import ESP, SecurityAssociation

from tests.nf.frames import SIDES, ether, ip

# scapy's names for the cipher and the HMAC, and the lengths of their keys.
SUITES = {
    "aes-cbc-sha1": ("AES-CBC", "HMAC-SHA1-96", 16, 20),
    "aes-cbc-sha256": ("AES-CBC", "SHA2-256-128", 16, 32),
    "aes-gcm": ("AES-GCM", "NULL", 20, 0),
}


@dataclass
class Tunnel:
    suite: str
    version: int
    spi: int
    first_key_byte: int

    @classmethod
    def generated(cls, suite, number):
        return cls(suite, 6 if number % 2 else 4, 0x706F0000 + number, number)

    def keys(self):
        _, _, *sizes = SUITES[self.suite]
        starts = (self.first_key_byte, 128 + self.first_key_byte)
        return [bytes(range(at, at + size)) for at, size in zip(starts, sizes, strict=True)]

    def line(self):
        keys = " ".join(key.hex() for key in self.keys())
        return f"{self.spi:#x} {' '.join(SIDES[self.version])} {self.suite} {keys}"

    def _association(self):
        cipher, hmac, *_ = SUITES[self.suite]
        key, hmac_key = self.keys()
        return SecurityAssociation(
            ESP,
            self.spi,
            crypt_algo=cipher,
            crypt_key=key,
            auth_algo=hmac,
            auth_key=hmac_key or None,
            tunnel_header=ip(self.version),
            esn_en=True,
        )

    def _network(self, data):
        return (IP if self.version == 4 else IPv6)(data[14:])

    def wrap(self, data, sequence):
        high, low = divmod(sequence, 1 << 32)
        packet = self._association().encrypt(self._network(data), seq_num=low, esn=high)
        return bytes(ether() / packet)

    def unwrap(self, data):
        """The frame that the ESP packet holds, if it is authentic."""
        return data[:14] + bytes(self._association().decrypt(self._network(data)))

"""The keys of the network functions."""

import re

from pollbench.analysis.errors import InputError, suggest
from pollbench.analysis.views import Value
from pollbench.testbed.parameters.kinds import Choice, Count, File, Kind, Time
from pollbench.testbed.parameters.point import Param, Point

FUNCTIONS = (
    "l2",
    "l3",
    "l3-em",
    "l4",
    "monitor",
    "firewall",
    "dedup",
    "dedup-decode",
    "ipsec",
    "ipsec-in",
    "synthetic",
    "aes",
    "crc",
)
MAX_CHAIN_LENGTH = 8
PCI_ADDRESS = re.compile(r"[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")

_SYNTHETIC_SETTINGS = {
    "ops": Count(0, 1_000_000),
    "reads": Count(0, 1_000_000),
    "array-bytes": Count(4096, 64 << 30),
    "cache-percent": Count(1, 1000),
}


def _parse_function(text: str) -> str:
    name, *settings = (part.strip() for part in text.split(":"))
    if name not in FUNCTIONS:
        raise InputError(f"there is no function '{name}'", suggest(name, FUNCTIONS))
    words = [name]
    for setting in settings:
        key, _, value = setting.partition("=")
        key = key.lower().replace("_", "-")
        if name != "synthetic" or key not in _SYNTHETIC_SETTINGS:
            raise InputError(
                f"{name} has no setting '{key}'",
                "Only synthetic takes settings, as in synthetic:ops=10:reads=50:array-bytes=4M.",
            )
        words.append(f"{key}={_SYNTHETIC_SETTINGS[key].parse(value)}")
    return ":".join(words)


class Chains(Kind):
    """Functions joined by +. Several chains, one for each queue, are separated by /."""

    def parse(self, text: str) -> Value:
        # Only the names are lowered: 4M is a number.
        text = re.sub(r"(?:^|[+/])[^+/:]*", lambda name: name[0].lower(), text)
        chains = [list(map(_parse_function, chain.split("+"))) for chain in text.split("/")]
        if max(map(len, chains)) > MAX_CHAIN_LENGTH:
            raise InputError("the chain is too long", f"Join {MAX_CHAIN_LENGTH} functions at most.")
        return "/".join("+".join(chain) for chain in chains)

    def describe(self) -> str:
        return f"{', '.join(FUNCTIONS)}; a+b chains them, a/b gives each queue its own"

    def option(self, name: str, value: Value) -> str:
        return super().option(name, str(value).replace("/", ","))


class CryptoDevice(Kind):
    def parse(self, text: str) -> Value:
        if text.lower() not in ("ipsec_mb", "openssl") and not PCI_ADDRESS.fullmatch(text.lower()):
            raise InputError(f"'{text}' is not a crypto device", f"Give {self.describe()}.")
        return text.lower()

    def describe(self) -> str:
        return "ipsec_mb, openssl, a PCI address such as 0000:3d:01.0"


class _RouteParam(Param):
    """The XDP router takes the same routes as l3."""

    def applies(self, point: Point) -> bool:
        others = {key: values for key, values in self.when.items() if key != "nf"}
        routes = "nf" not in self.when or point["dut"] == "xdp" or point.has("nf", "l3")
        return routes and all(point.has(key, *values) for key, values in others.items())


def _of(
    functions: tuple[str, ...], key: str, kind: Kind, default: Value, help: str, unless: str = ""
) -> Param:
    """A key of these functions, which is null once the file named by `unless` is given."""
    when: dict[str, tuple[Value, ...]] = {"nf": functions}
    if unless:
        when[unless] = (None,)
    cls = _RouteParam if functions == ("l3",) else Param
    return cls(key, kind, default, help, "dataplane", when)


_DEDUP = ("dedup", "dedup-decode")
_IPSEC = ("ipsec", "ipsec-in")
_CIPHERS = Choice("aes-cbc-sha1", "aes-cbc-sha256", "aes-gcm")

PARAMS = (
    Param("nf", Chains(), "l3", "work per packet", "dataplane", {"dut": ("dataplane",)}),
    _of(("l3",), "routes_file", File(), None, "routes to load"),
    _of(("l3",), "routes", Count(1, 1_000_000), 16, "routes to generate", unless="routes_file"),
    _of(("l3-em", "l4"), "flows_file", File(), None, "five-tuples; default: the traffic's"),
    _of(("firewall",), "rules_file", File(), None, "firewall rules to load"),
    _of(("firewall",), "rules", Count(1, 100_000), 1000, "rules to generate", unless="rules_file"),
    _of(("monitor",), "monitor_capacity", Count(8, 16_000_000), "1M", "flows held per Rx queue"),
    _of(("monitor",), "monitor_idle", Time("1ms", "24h"), "15s", "silence that ends a flow"),
    _of(("monitor",), "monitor_export", Kind(), None, "path on the DUT for the flows, as CSV"),
    _of(_DEDUP, "dedup_store_bytes", Count(1 << 16, 1 << 31), 64 << 20, "content remembered"),
    _of(_DEDUP, "dedup_fingerprints", Count(1, 1 << 28), 1 << 22, "slots of the fingerprint table"),
    _of(_IPSEC, "ipsec_keys_file", File(), None, "tunnels to load; default: public test keys"),
    _of(_IPSEC, "ipsec_cipher", _CIPHERS, "aes-cbc-sha1", "ESP suite", unless="ipsec_keys_file"),
    _of(
        (*_IPSEC, "aes"),
        "crypto_device",
        CryptoDevice(),
        None,
        "default: the lab's, else ipsec_mb, else openssl",
    ),
    _of(("synthetic",), "synthetic_ops", _SYNTHETIC_SETTINGS["ops"], 0, "increments per packet"),
    _of(("synthetic",), "synthetic_reads", _SYNTHETIC_SETTINGS["reads"], 16, "reads per packet"),
    _of(
        ("synthetic",),
        "synthetic_array_bytes",
        _SYNTHETIC_SETTINGS["array-bytes"],
        None,
        "what is read at random; default: the size of the last-level cache",
    ),
)

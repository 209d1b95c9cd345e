"""The libraries and drivers that a DPDK may lack, and the points that cannot do without each.

Provisioning lists what is lacking in the build's build.json. Of a build without that file nothing
is known here, and its programs speak for themselves.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pollbench.analysis.errors import LabError
from pollbench.testbed import build, eal
from pollbench.testbed.hosts.rig import Rig
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.parameters.traits import Trait

FIX = (
    "Install what is lacking, or name a fuller DPDK in pollbench_dpdk_prefix. "
    "Then run `pollbench provision`."
)


@dataclass(frozen=True)
class Part:
    title: str
    serves: str
    # As in librte_NAME.so. Any one of them will do.
    names: tuple[str, ...]
    links: tuple[str, ...] = ()
    # Whether a point's DUT needs it, whatever the link.
    needed: Callable[[Point], bool] = lambda _: False

    def is_lacking(self, stamp: Mapping[str, Any] | None) -> bool:
        return set(self.names) <= set((stamp or {}).get("dpdk_lacks", ()))


def _runs(*traits: Trait) -> Callable[[Point], bool]:
    return lambda point: point.has("nf", *traits) or point.has("finish_nf", *traits)


def _link_driver(name: str, *links: str) -> Part:
    return Part(f"the driver {name}", f"link={' or '.join(links)}", (name,), links)


def _crypto_driver(device: str) -> Part:
    name = f"crypto_{device}"
    return Part(
        f"the driver {name}",
        f"crypto_device={device}",
        (name,),
        needed=lambda point: point.has("crypto_device", device),
    )


_encrypts = _runs(Trait.ENCRYPTS)
_POWER = Part(
    "the library power",
    "frequency scaling by a policy",
    ("power",),
    needed=lambda point: (
        point.has("policy", Trait.SCALES_FREQUENCY) and not point.has("scale_frequency", False)
    ),
)
_SOFTWARE_CRYPTO = Part(
    "a software crypto driver",
    "encryption without a card",
    ("crypto_ipsec_mb", "crypto_openssl"),
    needed=lambda point: _encrypts(point) and not point["crypto_device"],
)
DRIVERS_POWER = Part(
    "the library power",
    "policy=dpdk-pmgmt",
    ("power",),
    needed=lambda point: point.has("policy", Trait.WAITS_IN_DRIVER),
)
PARTS = (
    _POWER,
    DRIVERS_POWER,
    Part(
        "the library ipsec",
        "nf=ipsec or ipsec-in",
        ("ipsec",),
        needed=_runs(Trait.ENTERS_TUNNEL, Trait.LEAVES_TUNNEL),
    ),
    Part("the library acl", "nf=acl", ("acl",), needed=_runs(Trait.CLASSIFIES)),
    Part("the library cryptodev", "function that encrypts", ("cryptodev",), needed=_encrypts),
    _crypto_driver("ipsec_mb"),
    _crypto_driver("openssl"),
    _SOFTWARE_CRYPTO,
    Part(
        "the driver mempool_stack",
        "mempool=stack",
        ("mempool_stack",),
        needed=lambda point: point.has("mempool", "stack"),
    ),
    _link_driver("net_memif", "memif"),
    _link_driver("net_vhost", "vhost", "virtio"),
    _link_driver("net_virtio", "vhost", "virtio"),
    _link_driver("net_pcap", "replay"),
    _link_driver("net_af_xdp", "veth"),
    _link_driver("net_af_packet", "interfaces"),
)


def _link_parts(point: Point) -> list[Part]:
    # Jumbo frames cross veth through packet sockets.
    link = "interfaces" if point["link"] == "veth" and eal.is_jumbo(point) else point["link"]
    return [part for part in PARTS if link in part.links]


def _local_stamp(lab: Lab) -> Mapping[str, Any] | None:
    """Of the local lab only, since planning contacts no host."""
    if lab.kind != "local":
        return None
    path = Path(lab.dut.build or build.build_folder(str(Path.home())), "build.json")
    try:
        return dict(json.loads(path.read_text()))
    except (OSError, ValueError):
        return None


def lacking_links(lab: Lab) -> set[str]:
    stamp = _local_stamp(lab)
    return {link for part in PARTS if part.is_lacking(stamp) for link in part.links}


def is_known_to_have(lab: Lab, part: Part) -> bool:
    stamp = _local_stamp(lab)
    return stamp is not None and not part.is_lacking(stamp)


def _dut_parts(rig: Rig, point: Point) -> list[Part]:
    # The key `build` names programs that may have another DPDK.
    if rig.lab.dut.external or point.get("build"):
        return []
    spared = _SOFTWARE_CRYPTO if rig.lab.dut.crypto_device else None
    return [part for part in PARTS if part is not spared and part.needed(point)]


def check(rig: Rig, point: Point) -> list[str]:
    """Refuses a point that needs what is lacking. Returns the caveats of one that does without."""
    caveats = []
    for host, parts in ((rig.generator, _link_parts(point)), (rig.dut, _dut_parts(rig, point))):
        for part in parts:
            if not part.is_lacking(rig.facts[host.name].get("build")):
                continue
            cause = f"{host.name}'s DPDK lacks {part.title}, so there is no {part.serves}"
            if part is not _POWER:
                raise LabError(cause, f"{FIX} Or choose another link." if part.links else FIX)
            caveats.append(f"{cause}.")
    return caveats

"""Cycles per packet for every function: one core on link=replay, in time-stamp counter cycles."""

from collections.abc import Iterator
from pathlib import Path

import pollbench
from benchmarks import Figure
from pollbench.analysis.statistics.stats import mean_interval
from pollbench.analysis.views import Row

_SIZES = [64, 1024]
# The two that undo another's work cannot run alone on test traffic.
_CHAINS = [
    *("l2", "l3", "l3-em", "l4", "monitor", "firewall", "acl", "synthetic", "crc", "aes"),
    *("dedup", "dedup+dedup-decode", "ipsec", "ipsec+ipsec-in"),
]
_RUNS: dict[str, dict[str, object]] = {
    "defaults": {"nf": _CHAINS, "size": _SIZES, "ipsec_cipher": ["aes-cbc-sha1", "aes-gcm"]},
    "ipv6": {"nf": "l3", "ip": 6, "size": 78},
    "routes": {"nf": "l3", "routes": [16, 128_000, 1_000_000], "destinations": "random"},
    "flows": {"nf": ["l2", "l3-em", "monitor"], "flows": 65_536},
}
_MOST_CYCLES: dict[tuple[object, object], int] = {("acl", 64): 300}


def _label(row: Row) -> str:
    notes = [
        f"{row['size']} B",
        "IPv6" if row["ip"] == 6 else None,
        row.get("routes") and f"{row['routes']:,} routes",
        "random destinations" if row["destinations"] == "random" else f"{row['flows']:,} flows",
        row.get("ipsec_cipher"),
        row.get("dut_crypto_driver"),
    ]
    return f"`{row['nf']}`: {', '.join(str(note) for note in notes if note)}"


def _figure(label: str, rows: list[Row]) -> Figure:
    def column(name: str) -> list[float]:
        return [float(str(row[name])) for row in rows]

    if any(column("dut_nf_drops")):
        return Figure(label, "not measured: it dropped frames", "every frame forwarded", met=False)
    # CPU time rather than elapsed time, which leaves out what other programs took.
    readings = zip(column("dut_tsc_hz"), column("cpu_cores"), column("rx_pps"), strict=True)
    cycles = mean_interval(hz * cores / pps for hz, cores, pps in readings)
    rate = mean_interval(column("rx_pps"))
    assert cycles and cycles.high and rate
    spread = f"± {cycles.high - cycles.mean:.0f} (n = {cycles.n})"
    measured = f"{cycles.mean:.0f} {spread} cycles per packet, {rate.mean / 1e6:.2f} Mpps"
    if most := _MOST_CYCLES.get((rows[0]["nf"], rows[0]["size"])):
        return Figure(label, measured, f"at most {most}", cycles.mean <= most)
    return Figure(label, measured)


def measure(folder: Path, repeats: int = 5, duration: str = "300ms") -> Iterator[Figure]:
    """Each figure includes the driver's work, which is nearly all of l2's."""
    for name, settings in _RUNS.items():
        common = {"link": "replay", "repeats": repeats, "duration": duration, "warmup": "100ms"}
        result = pollbench.run("sweep", out=folder / name, **common, **settings)  # type: ignore[arg-type]
        by_label: dict[str, list[Row]] = {}
        for row in result.rows("trials"):
            if row["valid"]:
                by_label.setdefault(_label(row), []).append(row)
        yield from (_figure(label, rows) for label, rows in sorted(by_label.items()))

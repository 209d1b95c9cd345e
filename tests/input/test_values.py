"""Values as people type them, and the limits of a plan."""

import itertools
from contextlib import suppress
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scapy.layers.l2 import Ether
from scapy.utils import wrpcap, wrpcapng

from pollbench.analysis import units
from pollbench.analysis.errors import InputError
from pollbench.scenarios.framework.table import SCENARIOS
from pollbench.scenarios.sweep import Sweep
from pollbench.testbed.parameters.table import PARAMS
from pollbench.testbed.trials import plan
from tests.analysis.test_properties import seeded
from tests.nf.frames import frame
from tests.testbed.test_plan import LOCAL

# One key of each kind, from every scenario.
KINDS = {type(p.kind): p for s in SCENARIOS.values() for p in s.params().values()}
PIECES = [*"0159.,-+e_ %kKMGBi:/~\0\xa0²", "pps", "bps", "us", "s", "GHz", "imix", "l3", "max"]


def read(key, text):
    return plan.read_settings(PARAMS, {key: text})[key]


@pytest.mark.parametrize(
    ("key", "stored", "spellings"),
    [
        ("rate", "1.5Mpps", ["1.5 Mpps", "1.5M pps", "1500\xa0kpps", "1.5e6 packets/s", "1.5MPPS"]),
        ("rate", "10Gbps", ["10G", "10 Gbit/s", "10Gb/s", "10 Gbits/sec", "10000 mbps", "10gbit"]),
        ("rate", "50%", ["50 %", "50.0\u202f%"]),
        ("vacation", "200us", ["200µs", "200 \u03bcs", "0.2ms", "200 usecs", "200 microseconds"]),
        ("duration", "7200s", ["2h", "2 hours", "120 min", "120mins", "7200 S"]),
        ("size", 1518, ["1518", "1518B", "1518\xa0bytes"]),
        ("flows", 1500, ["1500", "1.5k", "1.5 K", "1_500", "1.5e3", 1500.0]),
        ("dedup_store_bytes", 64 << 20, ["64MiB", "64 Mi", "65536KiB"]),
        ("frequency", 2100, ["2.1GHz", "2100", "2100\xa0MHz"]),
        ("nice", -5, ["-5", -5]),
        ("turbo", False, ["off", "No", False, 0]),
    ],
)
def test_spellings_of_one_value(key, stored, spellings):
    assert read(key, spellings) == [stored]


@pytest.mark.parametrize(
    ("key", "text", "cause"),
    [
        ("rate", "1M", "packets or bits"),
        ("rate", "10GB/S", "bits or bytes"),
        ("rate", "1,5 Mpps", "a comma separates values.*Write 1.5"),
        ("rate", "1,2,5Mpps", "give each value its unit"),
        ("rate", "0,05Mpps", "looks like one number"),
        ("rate", "1 000 pps", "separator within its number"),
        ("rate", ["1,5Mpps"], "comma or another separator"),
        ("rate", "1Mpps,", "empty"),
        ("rate", "1Mpps;2Mpps", "1Mpps;2Mpps"),
        ("duration", "5", "no unit of time"),
        ("duration", "5m", "no unit of time that is known"),
        ("redundancy", "0.5", "not a percentage"),
        ("synthetic_ops", "1,000", "looks like one number"),
        ("flows", "1.000", "Leave thousands unseparated"),
        ("flows", "1.5", "not a whole number"),
        ("flows", "1m", "not a whole number"),
        ("dedup_store_bytes", "64MB", "thousands or in 1024s"),
        ("frequency", "2.1", "not a CPU frequency"),
        ("pcap", __file__, "not a pcap or pcapng file"),
        ("routes_file", "~nobody-here/routes", "is not a file"),
        ("routes_file", "x" * 5000, "too long|is not a file"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_doubtful_value_is_refused(key, text, cause):
    with pytest.raises(InputError, match=f"(?s)^{key}: .*({cause})"):
        read(key, text)


@pytest.mark.parametrize("write", [wrpcap, partial(wrpcap, nano=True, endianness=">"), wrpcapng])
def test_each_kind_of_capture_is_taken(tmp_path, write):
    write(path := str(tmp_path / "frames"), [Ether(frame())])
    assert read("pcap", path) == [path]


def test_commas_still_sweep():
    assert read("rate", "0,1Mpps, 2 Mpps") == ["0", "1Mpps", "2Mpps"]
    assert read("synthetic_ops", "10,0,100") == [10, 0, 100]
    assert read("redundancy", "0,0.5%") == ["0%", "0.5%"]


@seeded
@given(st.text() | st.lists(st.sampled_from(PIECES), max_size=5).map("".join))
def test_any_text_is_refused_or_stored_as_what_reads_back_the_same(text):
    for param in KINDS.values():
        stored = None
        with suppress(InputError):
            stored = param.parse(text)
        assert stored is None or param.parse(stored) == stored


@seeded
@given(st.integers(-(10**12), 10**12), st.sampled_from([("", 1), ("k", 1000), (" Mi", 1 << 20)]))
def test_a_count_is_exact(number, unit):
    assert units.parse_count(f"{number:_}{unit[0]}") == number * unit[1]


@pytest.mark.parametrize(
    ("settings", "limit"),
    [
        ({"flows": itertools.repeat(1)}, "more values than the limit of 20,000"),
        ({"flows": range(1, 1001), "size": range(64, 1064)}, "1,000,000 combinations"),
        ({"flows": range(1, 20_001), "repeats": 11}, "220,000 trials, over the limit of 200,000"),
    ],
)
def test_a_plan_that_is_too_large_is_refused_before_it_is_built(settings, limit, monkeypatch):
    built, point = [], plan.Point
    monkeypatch.setattr(plan, "Point", lambda *args: built.append(args) or point(*args))
    with pytest.raises(InputError, match=limit):
        Sweep().plan(LOCAL, settings)
    assert len(built) <= 1


def test_a_file_that_is_too_large_is_refused_unread(tmp_path):
    with (tmp_path / "routes").open("wb") as file:
        file.truncate(257 << 20)
    with pytest.raises(InputError, match="too large\nThe limit is 256 MB"):
        read("routes_file", tmp_path / "routes")

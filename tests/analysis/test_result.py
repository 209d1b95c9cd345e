import json
import math
from contextlib import closing

import pytest
from tests.analysis.made_up import grid, write_run

from pollbench.analysis.errors import InputError
from pollbench.analysis.result import Result
from pollbench.analysis.store.records import Readings
from pollbench.analysis.store.writer import ResultWriter


@pytest.fixture
def folder(tmp_path):
    return write_run(tmp_path / "run", grid(rate=["1Mpps"]), repeats=2).folder


def append(folder, readings):
    with closing(ResultWriter(folder)) as writer:
        return writer.append("key", 0, 0, "now", {"rate": "max"}, readings)


def edit(path, change):
    path.write_bytes(change(path.read_bytes()))


def test_what_is_not_finite_is_stored_as_absent(folder):
    append(folder, Readings({"cpu_cores": math.nan, "rx_pps": math.inf, "sent": 2**60 + 1}))
    row = Result(folder).rows("trials")[-1]
    assert (row["cpu_cores"], row["rx_pps"], row["sent"]) == (None, None, 2**60 + 1)


@pytest.mark.parametrize("lost_bytes", [1, 2, 100])
def test_a_torn_last_line_costs_that_line_only(folder, lost_bytes):
    whole = Result(folder).records
    edit(folder / "trials.jsonl", lambda content: content[:-lost_bytes])
    torn = Result(folder)
    assert torn.records == whole[:-1] and "torn" in torn.warnings[0]
    added = append(folder, Readings({"sent": 1}))
    assert Result(folder).records == [*whole[:-1], added]


def test_a_journal_that_lost_whole_lines_says_so(folder):
    edit(folder / "trials.jsonl", lambda content: content.splitlines(keepends=True)[0])
    assert "trials are missing" in Result(folder).warnings[0]


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("manifest.json", lambda b: b[:50], "cut short"),
        ("manifest.json", lambda b: b"[]", "not a pollbench result"),
        (
            "manifest.json",
            lambda b: b.replace(b'"format_version": ', b'"format_version": 9'),
            "newer",
        ),
        ("manifest.json", lambda b: b.replace(b'"seed"', b'"reed"'), "damaged: seed"),
        ("findings.json", lambda b: b"", "cut short"),
        ("trials.jsonl", lambda b: b"\xff" + b, "line 1 is damaged"),
        ("trials.jsonl", lambda b: b.partition(b"\n")[2], "missing at line 1"),
    ],
)
def test_a_damaged_folder_is_named(folder, name, change, message):
    edit(folder / name, change)
    with pytest.raises(InputError, match=message) as raised:
        Result(folder)
    assert str(folder) in str(raised.value)


def test_what_is_no_result_is_named(folder, tmp_path, cli):
    assert (
        f"{tmp_path} is not a pollbench result" in cli("compare", folder, tmp_path, status=2).stderr
    )
    with pytest.raises(InputError, match="is not a folder"):
        Result(tmp_path / "nowhere")


def test_damaged_details_are_named(folder):
    (folder / "details/000001.json").write_text(json.dumps({"histograms": {"latency": {}}}))
    with pytest.raises(InputError, match=r"000001\.json is damaged"):
        Result(folder).details(1)


def test_two_writers_cannot_share_a_folder(folder):
    with closing(ResultWriter(folder)), pytest.raises(InputError, match="another run"):
        ResultWriter(folder)

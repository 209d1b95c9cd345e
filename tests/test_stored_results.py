"""Results that released versions wrote. Never rewrite them: add a folder for a new format."""

import shutil
from pathlib import Path

import pytest

import pollbench
from pollbench.analysis.store.records import FORMAT_VERSION

STORED = Path(__file__).parent / "stored"


def test_the_current_format_has_a_stored_result():
    assert (STORED / f"format-{FORMAT_VERSION}").is_dir()


@pytest.fixture(params=sorted(STORED.iterdir()), ids=lambda path: path.name)
def folder(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "result")


def test_a_stored_result_opens_whole(folder):
    result = pollbench.Result(folder)
    assert not result.warnings
    assert len(result.trials) == len((folder / "trials.jsonl").read_text().splitlines())
    assert set(result.results["policy"]) == {"busy", "metronome"}
    for trial in result.valid_trials.itertuples():
        details = result.details(trial.trial)
        assert details.histograms["latency"].count == trial.latency_samples
        assert details.histograms["latency"].percentile_ns(50) / 1e3 == trial.latency_p50_us
        assert details.series


def test_a_stored_result_is_reported_exported_and_compared(folder, cli):
    cli("report", folder)
    assert "metronome" in (folder / "report.html").read_text()
    assert all(row["sent"] > 0 for row in cli.export(folder) if row["valid"])
    assert "regressed" not in cli("compare", folder, folder).stdout.replace("0 regressed", "")

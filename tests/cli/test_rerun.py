"""`pollbench rerun`: a result folder is enough to repeat its run."""

import shutil
from pathlib import Path

import pytest
from tests.analysis.made_up import write_run

import pollbench
from pollbench.analysis.result import Result
from pollbench.scenarios.framework.execution import load_labs
from pollbench.scenarios.rerun import plan_again

STORED = Path(__file__).parents[1] / "stored"
SCENARIO = """
import pollbench
from pollbench.analysis.store.records import Readings

class Mine(pollbench.Scenario):
    def measure(self, bench, point, seed):
        return Readings({"cpu_cores": float(open("cores.txt").read()) + seed / 1e4})
"""


def points_of(points):
    return {tuple(sorted((k, str(v)) for k, v in p.items() if v is not None)) for p in points}


def test_a_result_is_repeated_elsewhere_with_its_own_files_and_compared(
    cli, quick, tmp_path, monkeypatch
):
    for name in ("author", "reviewer"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "cores.txt").write_text("0.1")
    monkeypatch.chdir(tmp_path / "author")
    Path("mine.py").write_text(SCENARIO)
    Path("routes.txt").write_text("0.0.0.0/0 0\n")
    keys = {"routes_file": "routes.txt", "size": range(64, 66), "repeats": 4}
    first = pollbench.run("mine.py", out="first", **quick | keys)
    shutil.copytree("first", "../reviewer/first")

    monkeypatch.chdir(tmp_path / "reviewer")
    said = cli("rerun", "first", "--out", "again").stdout
    assert "mine.py is restored" in said and "Against first:" in said
    again = Result(Path("again"))
    assert [trial.point for trial in again.records] == [trial.point for trial in first.records]

    Path("cores.txt").write_text("0.9")
    assert "Regressed" in cli("rerun", "first", "--out", "worse", status=1).stdout
    Path("routes.txt").write_text("changed")
    assert "routes.txt has changed" in cli("rerun", "first", status=2).stderr
    assert Path("routes.txt").read_text() == "changed"


STUDY = """
from pathlib import Path
from pollbench.analysis.findings.claims import PaperClaim, below
from pollbench.analysis.store.records import Readings
from pollbench.scenarios.framework.experiment import Experiment
from pollbench.scenarios.framework.study import Paper, Study

class Cost(Experiment):
    name = "cost"
    defaults = {"repeats": 2}

    def measure(self, bench, point, seed):
        return Readings({"cpu_cores": float(Path("cores.txt").read_text())})

def cheap(evidence):
    return below("CPU", evidence.mean(evidence.point("cost"), "cpu_cores"), 0.5)

class Mine(Study):
    claim = PaperClaim(says="It is cheap", published="", rule="", checks=(cheap,))
    papers = (Paper("A", "B.", (Cost,), [claim]),)
"""


def test_a_study_is_compared_by_its_verdicts(cli, quick, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(STUDY)
    Path("cores.txt").write_text("0.2")
    cli("run", "mine.py", "--out", "first")
    assert "1 of 1 verdicts agree" in cli("rerun", "first", "--out", "same").stdout
    Path("cores.txt").write_text("0.9")
    assert "holds, now fails: It is cheap" in cli("rerun", "first", "--out", "b", status=1).stdout


def test_versus_keeps_its_arms(cli, quick, tmp_path):
    words = ["--base", "nf=l2", "--new", "nf=l3", "--within", "1s", "--out", tmp_path]
    cli("versus", *words, link="replay", rate="max", duration="20ms", repeats=2, status=(0, 1))
    stored = Result(tmp_path)
    planned = plan_again(stored, load_labs(None), print).plan.points
    assert points_of(planned) == points_of(trial.point for trial in stored.records)


@pytest.mark.parametrize("folder", sorted(STORED.glob("*/**/manifest.json")), ids=str)
def test_a_result_of_an_earlier_release_plans_the_same_points(folder):
    stored = Result(folder.parent)
    planned = plan_again(stored, load_labs(None), print).plan.points
    keys = [key for key in stored.parameters if key in planned[0]]
    then, now = (
        {tuple(str(point.get(key)) for key in keys) for point in points}
        for points in ([trial.point for trial in stored.records], planned)
    )
    assert now == then


def test_a_scenario_that_has_no_name_or_file_is_refused(cli, tmp_path):
    write_run(tmp_path, repeats=1, scenario="Typed")
    assert "how its scenario, Typed, was started" in cli("rerun", tmp_path, status=2).stderr

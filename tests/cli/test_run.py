"""The commands, as a user types them."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from pollbench.scenarios.sweep import Sweep

OWN_SCENARIO = '''
from pollbench import Scenario

class Sizes(Scenario):
    """Small frames against large ones."""

    defaults = {"size": [64, 1518]}
'''


def test_list_and_show(cli):
    assert {"quickstart", "sweep"} <= {line.split()[0] for line in cli("list").stdout.splitlines()}
    shown = cli("show", "quickstart").stdout
    assert "policy = busy,metronome" in shown
    assert "Needs:" in shown


def test_show_leads_with_the_main_keys_and_has_the_rest_on_request(cli):
    def keys(*words):
        shown = cli("show", "sweep", *words).stdout
        assert "None" not in shown
        return [line.split()[0] for line in shown.splitlines() if re.match(r"  \w+ = ", line)]

    assert "policy" in keys() and len(keys()) <= 15
    assert sorted(keys("--all")) == sorted(Sweep.params())
    assert "flows" in keys("--topic", "traffic") and "nf" not in keys("--topic", "traffic")
    assert "Did you mean 'traffic'" in cli("show", "sweep", "--topic", "trafic", status=2).stderr


def test_help_loads_no_heavy_library(cli):
    argv = cli.argv("--help")
    done = subprocess.run([argv[0], "-X", "importtime", *argv[1:]], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"pandas", "numpy", "matplotlib", "paramiko", "pydantic", "ansible"}


def test_a_dry_run_prints_the_plan_and_writes_nothing(cli, tmp_path):
    out = tmp_path / "out"
    done = cli("run", "sweep", "--dry-run", "--out", out, rate="1kpps,2kpps", duration="60s")
    assert "2 points, 10 trials, about 0:10:06" in done.stdout
    assert not out.exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["quikstart"], "Did you mean 'quickstart'?"),
        (["sweep", "--set", "rat=1Mpps"], "Did you mean 'rate'?"),
        (["sweep", "--set", "rate=1Mppx"], "250kpps"),
        (["sweep", "--set", "rate"], "KEY=VALUE"),
        (["sweep", "--set", "size=64", "--set", "size=128"], "set twice"),
        (["sweep", "--resume"], "--out"),
        (["missing.py"], "not a file"),
    ],
)
def test_bad_input_exits_2_with_a_fix(cli, words, message):
    assert message in cli("run", *words, status=2).stderr


def test_a_folder_with_something_in_it_is_left_alone(cli, tmp_path):
    (tmp_path / "thesis.tex").write_text("precious")
    assert "not empty" in cli("run", "sweep", "--out", tmp_path, status=2).stderr
    refused = cli("run", "sweep", "--out", tmp_path, "--resume", status=2)
    assert "not a pollbench result" in refused.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_one_cpu_is_refused(cli):
    one_cpu = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    done = subprocess.run([*one_cpu, *cli.argv("run", "sweep")], capture_output=True, text=True)
    assert done.returncode == 3
    assert "two CPUs" in done.stderr


def test_a_missing_build_says_to_provision(cli, quick, tmp_path, monkeypatch):
    monkeypatch.setenv("POLLBENCH_BUILD", str(tmp_path))
    assert "pollbench provision" in cli("run", "sweep", "--out", tmp_path, status=3).stderr


def test_a_mistake_in_a_scenario_names_its_line(cli, tmp_path):
    (tmp_path / "mine.py").write_text(OWN_SCENARIO + "    needs = undefined\n")
    assert "mine.py, line 8: NameError" in cli("run", tmp_path / "mine.py", status=2).stderr


def test_a_users_own_scenario_ends_in_a_table_and_a_report(cli, quick, tmp_path):
    (tmp_path / "mine.py").write_text(OWN_SCENARIO)
    done = cli("run", tmp_path / "mine.py", "--out", tmp_path / "out", **quick)
    assert "1518" in done.stdout
    assert "Small frames against large ones." in (tmp_path / "out/report.html").read_text()
    trials = [row for row in cli.export(tmp_path / "out") if row["valid"]]
    assert sorted(row["size"] for row in trials) == [64, 1518]
    assert all(row["vacation"] is None and row["received"] > 0 for row in trials)


def test_the_shell_completes_scenario_names():
    words = {"COMP_WORDS": "pollbench run quick", "COMP_CWORD": "2"}
    environment = os.environ | words | {"_POLLBENCH_COMPLETE": "complete_bash"}
    argv = [Path(sys.executable).with_name("pollbench")]
    done = subprocess.run(argv, env=environment, capture_output=True, text=True)
    assert done.stdout.split() == ["quickstart"]

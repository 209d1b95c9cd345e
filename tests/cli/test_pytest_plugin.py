"""The `lab` fixture, in a pytest run of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

EXAMPLES = Path(__file__).parents[2] / "docs/examples"


def run_pytest(folder, *options):
    # Named explicitly, so that it is the same from a checkout as from an installation.
    argv = [sys.executable, "-m", "pytest", "-p", "pollbench.cli.pytest_plugin", *options]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return subprocess.run(argv, cwd=folder, env=environment, capture_output=True, text=True)


def test_the_example_passes_and_keeps_its_report(quick, tmp_path):
    shutil.copy(EXAMPLES / "test_dataplane.py", tmp_path)
    done = run_pytest(tmp_path, "--lab-out", "kept")
    assert "1 passed" in done.stdout, done.stdout + done.stderr
    assert len(list(tmp_path.glob("kept/*/report.html"))) == 1


def test_a_bad_inventory_fails_the_test_with_its_cause(tmp_path):
    shutil.copy(EXAMPLES / "test_dataplane.py", tmp_path)
    done = run_pytest(tmp_path, "--lab=missing.yml")
    assert "1 failed" in done.stdout
    assert "missing.yml" in done.stdout
    assert "Traceback" not in done.stdout


def test_the_ci_examples_call_the_script_and_keep_what_it_writes():
    github = yaml.safe_load((EXAMPLES / "github-actions.yml").read_text())["jobs"]["compare"]
    gitlab = yaml.safe_load((EXAMPLES / "gitlab-ci.yml").read_text())["performance"]
    for command, kept in (
        (github["steps"][1]["run"], github["steps"][-1]["with"]["path"]),
        (gitlab["script"][0], gitlab["artifacts"]["paths"][0]),
    ):
        script, *_, out = command.split()
        assert os.access(EXAMPLES.parents[1] / script, os.X_OK)
        assert out == kept

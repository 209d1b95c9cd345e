import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from pollbench.testbed.build import build_folder
from pollbench.testbed.duts.calibration import STORE_VARIABLE
from tests.needs import need

pytest_plugins = ["tests.faulty_dut", "tests.sshd.fixtures"]


@pytest.fixture(scope="session", autouse=True)
def _own_calibrations(tmp_path_factory):
    """Tests neither depend on the user's store nor leave anything in it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(STORE_VARIABLE, str(tmp_path_factory.mktemp("calibrations")))
        yield


@pytest.fixture(scope="session")
def build_prefix():
    """Where the C programs of this source tree are installed."""
    prefix = Path(os.environ.get("POLLBENCH_BUILD") or build_folder(str(Path.home())))
    need((prefix / "bin/pollbench-forwarder").exists(), "the dataplane is not built: make setup")
    return prefix


@pytest.fixture(scope="session")
def quick(build_prefix):
    """Settings for short trials that come out valid on a noisy machine."""
    need(len(os.sched_getaffinity(0)) >= 2, "the local lab takes two CPUs")
    return {"rate": "20kpps", "duration": "200ms", "warmup": "20ms", "repeats": 1, "retries": 10}


class Cli:
    """Runs `pollbench` as a user would. Keywords become --set options."""

    def argv(self, *words, **settings):
        sets = [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]
        return [sys.executable, "-m", "pollbench", *map(str, words), *sets]

    def __call__(self, *words, status=0, **settings):
        done = subprocess.run(self.argv(*words, **settings), capture_output=True, text=True)
        assert "Traceback" not in done.stderr, done.stderr
        allowed = status if isinstance(status, tuple) else (status,)
        assert done.returncode in allowed, done.stdout + done.stderr
        return done

    def export(self, folder, table="trials"):
        return json.loads(self("export", folder, "--table", table, "--format", "json").stdout)


@pytest.fixture(scope="session")
def cli():
    return Cli()

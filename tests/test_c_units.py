"""The unit tests that lie beside the C code, as it is released and under the sanitizers."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.needs import need, need_program

SOURCE = Path(__file__).resolve().parents[1] / "dataplane"
BUILDS = {
    "plain": [],
    # Unoptimised code builds faster, and keeps every access for the sanitizers to check.
    "sanitized": ["-Db_sanitize=address,undefined", "-Doptimization=0", "-Dc_args=-g1"],
}
# By default, undefined behaviour is printed and the test passes.
STRICT = {"UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1"}


def meson(*words):
    argv = [need_program("meson", "meson"), *words]
    done = subprocess.run(argv, capture_output=True, text=True, env=os.environ | STRICT)
    assert done.returncode == 0, (done.stdout + done.stderr)[-8000:]


@pytest.mark.parametrize("build", BUILDS)
def test_every_c_unit_test_passes(build, tmp_path):
    found = subprocess.run([need_program("pkg-config", "pkg-config"), "cmocka", "libdpdk"])
    need(found.returncode == 0, "headers are missing (apt-get install libcmocka-dev libdpdk-dev)")
    meson("setup", tmp_path, SOURCE, "-Dtests=true", *BUILDS[build])
    meson("test", "-C", tmp_path, "--print-errorlogs")
    log = (tmp_path / "meson-logs/testlog.json").read_text().splitlines()
    passed = [test["name"] for test in map(json.loads, log) if test["result"] == "OK"]
    assert len(passed) == len(list(SOURCE.rglob("test_*.c"))), passed

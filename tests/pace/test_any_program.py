"""`exec` on a program of the usual kind, with DPDK linked in statically and as shared libraries."""

import json
import os
import platform
import re
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from pollbench.testbed.agent import telemetry
from tests.needs import need, need_program
from tests.program import eal
from tests.waiting import wait_until


def pkg_config(*words):
    argv = [need_program("pkg-config", "pkgconf"), *words, "libdpdk"]
    return subprocess.check_output(argv, text=True).split()


@pytest.fixture(scope="module")
def loopers(tmp_path_factory):
    archive = Path(*pkg_config("--variable=libdir"), "librte_eal.a")
    need(archive.exists(), "this DPDK has no static libraries")
    folder = tmp_path_factory.mktemp("loopers")
    for name, words in (("static", ["--static"]), ("shared", [])):
        # Debian names it for a static libdbus, which is not what the linker takes.
        flags = [flag for flag in pkg_config("--cflags", "--libs", *words) if flag != "-lsystemd"]
        source = Path(__file__).with_name("looper.c")
        subprocess.run(["cc", "-O2", "-s", source, "-o", folder / name, *flags], check=True)
    return folder


def sleeps(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(r"^voluntary_ctxt_switches:\s+(\d+)", status, re.M)[1])


@pytest.fixture
def paced(cli, build_prefix, loopers, tmp_path):
    @contextmanager
    def paced(linkage, mode, *options):
        words = [word for word in eal("net_ring0") if word != "--no-telemetry"]
        options = [*options, "--peak-rate", "10kpps", "--report", tmp_path / "report.json"]
        argv = cli.argv("exec", *options, "--", loopers / linkage, *words, "--", mode)
        environment = os.environ | {"RUNTIME_DIRECTORY": str(tmp_path)}
        with (
            (tmp_path / "said").open("w") as said,
            subprocess.Popen(argv, env=environment, stderr=said) as process,
        ):
            try:
                yield process
            finally:
                process.terminate()

    return paced


def status(tmp_path):
    return telemetry.ask(str(tmp_path), "/pace/status") or {}


def sleep_more(process, tmp_path, times=400):
    wait_until(lambda: status(tmp_path).get("mode") == "sleep", "it is paced")
    before = sleeps(process.pid)
    wait_until(lambda: sleeps(process.pid) > before + times, "it has slept")


@pytest.mark.parametrize(("linkage", "mode"), [("static", "plain"), ("shared", "reraise")])
def test_it_sleeps_and_the_report_is_right_after_sigterm(paced, tmp_path, linkage, mode):
    with paced(linkage, mode) as process:
        sleep_more(process, tmp_path)
        assert ("librte_eal" in Path(f"/proc/{process.pid}/maps").read_text()) == (
            linkage == "shared"
        )
        if tuple(map(int, re.findall(r"\d+", platform.release())[:2])) >= (6, 12):
            assert re.search(
                r"se.slice\s+:\s+100000\n", Path(f"/proc/{process.pid}/sched").read_text()
            )
    assert process.returncode == -signal.SIGTERM
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["values"]["paced_threads"] == 1
    assert report["histograms"]["vacation"]["count"] >= 400


def test_a_static_program_cannot_have_interrupts(cli, build_prefix, loopers):
    words = ["--policy", "interrupt", "--", loopers / "static", *eal("net_ring0"), "--", "plain"]
    assert "linked in statically" in cli("exec", *words, status=2).stderr


def test_work_that_pace_cannot_see_is_noticed_and_said(paced, tmp_path):
    said = tmp_path / "said"
    with paced("static", "chores", "--latency-budget", "1ms") as process:
        wait_until(lambda: "work besides the queues" in said.read_text(), "it has noticed")
        sleep_more(process, tmp_path, 100)
    values = json.loads((tmp_path / "report.json").read_text())["values"]
    assert (values["paced_threads"], values["unseen_work_threads"]) == (1, 1)


def test_the_budget_changes_live_and_one_that_is_too_tight_is_named(paced, tmp_path):
    with paced("shared", "plain", "--latency-budget", "5ms") as process:
        sleep_more(process, tmp_path, 1)
        assert status(tmp_path)["budget_ns"] == 5_000_000
        for bad in ("/pace/budget", "/pace/budget,0", "/pace/budget,200us"):
            assert "whole nanoseconds" in telemetry.ask(str(tmp_path), bad)["error"]
        assert telemetry.ask(str(tmp_path), "/pace/budget,500") == {"budget_ns": 500}
        wait_until(lambda: status(tmp_path)["cause"] == "budget_too_tight", "it says why")
        assert (status(tmp_path)["budget_ns"], status(tmp_path)["mode"]) == (500, "spin")

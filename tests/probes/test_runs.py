"""Whole runs with the real forwarder, a made-up /sys and BMCs on loopback."""

import os
import re
import threading
from contextlib import contextmanager
from functools import partial

import pytest
import yaml

import pollbench
from pollbench.analysis.report import write_report
from pollbench.testbed.probes.instruments import Instruments
from pollbench.testbed.probes.tuning import Tuning
from pollbench.testbed.trials import bench
from tests.needs import need_root
from tests.probes import bmcs
from tests.probes.trees import CPU, contents, power_management, powercap, write
from tests.waiting import descendants

pytestmark = pytest.mark.usefixtures("quick")
CPUS = sorted(os.sched_getaffinity(0))
# The DUT alone, so that no generator's stall can spoil a trial.
REPLAY = {"link": "replay", "warmup": "20ms", "duration": "150ms", "repeats": 1}


@pytest.fixture
def lab(tmp_path, build_prefix):
    def lab(bmc):
        dut = {f"pollbench_bmc_{key}": value for key, value in bmc.items()}
        groups = {
            "all": {"vars": {"ansible_connection": "local", "pollbench_build": str(build_prefix)}},
            "dut": {"hosts": {"here": {"pollbench_cores": CPUS[1], **dut}}},
            "generator": {"hosts": {"also-here": {"pollbench_cores": CPUS[0]}}},
        }
        (tmp_path / "lab.yml").write_text(yaml.safe_dump(groups))
        return tmp_path / "lab.yml"

    return lab


@pytest.fixture
def watch(tmp_path, monkeypatch):
    """Points the probes at a made-up tree, and calls `look(point, dut)` within each trial."""

    def watch(look):
        class Onlooker:
            def __init__(self, rig):
                pass

            def check(self, point):
                pass

            @contextmanager
            def watch(self, point, dut):
                look(point, dut)
                yield

        probes = [partial(probe, sysfs=str(tmp_path / "sys")) for probe in (Tuning, Instruments)]
        monkeypatch.setattr(bench, "PROBES", [*probes, Onlooker])

    return watch


@contextmanager
def drawing_power(sysfs):
    """At most 20 W: a tenth of a joule at each step, with 5 ms or more between steps."""
    done = threading.Event()

    def count():
        energy_uj = 0
        while not done.wait(0.005):
            energy_uj += 100_000
            write(sysfs, {"class/powercap/intel-rapl:0/energy_uj": energy_uj})

    thread = threading.Thread(target=count)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def files_that_hold(text, folder):
    return [p for p in folder.rglob("*") if p.is_file() and text.encode() in p.read_bytes()]


def test_watts_reach_the_report_and_the_password_reaches_nothing(tmp_path, lab, watch):
    sysfs, lines = powercap(tmp_path / "sys", {"intel-rapl:0": "package-0"}), []
    watch(lambda *_: lines.extend(descendants(os.getpid()).values()))
    with bmcs.simulator(tmp_path / "bmc") as bmc, drawing_power(sysfs):
        settings = REPLAY | {"duration": "3s"}
        result = pollbench.run("sweep", lab=lab(bmc), out=tmp_path / "out", **settings)
    trial = result.valid_trials.iloc[0]
    assert trial["system_watts"] == 154
    assert 0 < trial["package_watts"] < 21
    for prefix, watts in (("", trial["package_watts"]), ("system_", 154)):
        assert trial[f"{prefix}joules_per_mpacket"] == pytest.approx(watts / trial["rx_pps"] * 1e6)
    assert "Power over time" in write_report([result]).read_text()
    figures = result.folder / "figures"
    assert {"power", "energy", "power-time"} <= {path.stem for path in figures.glob("*.png")}
    over_time = (figures / "power-time.csv").read_text()
    assert "package_watts" in over_time and "system_watts" in over_time
    assert any("ipmitool" in line for line in lines)
    assert bmcs.PASSWORD not in "".join(lines)
    assert not files_that_hold(bmcs.PASSWORD, result.folder)


def test_a_run_goes_on_without_a_sensor_that_refuses_or_hangs(tmp_path, lab):
    released, asked = threading.Event(), []

    def hang_once_found():
        asked.append(True)
        if asked[2:]:
            released.wait()
        return bmcs.power(100)

    cases = {"refused the user or password": ("not-this-one", "150ms")}
    cases["answered too slowly|timed out"] = (bmcs.PASSWORD, "2.1s")
    with bmcs.redfish({"Chassis/1/Power": hang_once_found}) as server:
        for reason, (password, duration) in cases.items():
            asked.clear()
            inventory = lab(server.bmc | {"password": password, "chassis": "1"})
            settings = REPLAY | {"duration": duration}
            result = pollbench.run("sweep", lab=inventory, out=tmp_path / duration, **settings)
            trial = result.records[-1]
            assert trial.valid and trial.number("cpu_cores") and not trial.number("system_watts")
            assert re.search(reason, trial.absent["system_watts"])
            assert re.search(reason, trial.absent["system_joules_per_mpacket"])
            assert not files_that_hold(password, result.folder)
        released.set()


def test_swept_settings_hold_for_their_trial_and_no_longer(tmp_path, watch):
    need_root("change settings without sudo")
    sysfs, seen = power_management(tmp_path / "sys", CPUS), set()
    before = contents(sysfs)

    def look(point, dut):
        governor = contents(sysfs)[f"{CPU}/cpu{dut.cpus[0]}/cpufreq/scaling_governor"]
        seen.add((point["governor"], governor, os.getpriority(os.PRIO_PGRP, dut.process.pid)))

    watch(look)
    governors = ["performance", None, "powersave"]
    pollbench.run("sweep", out=tmp_path / "out", governor=governors, nice=19, **REPLAY)
    assert seen == {(name, name or "ondemand", 19) for name in governors}
    assert contents(sysfs) == before
    seen.clear()
    with pytest.raises(pollbench.LabError, match="offer 800, 1500, 2101 MHz"):
        pollbench.run("sweep", out=tmp_path / "refused", frequency=["1.5GHz", "3GHz"], **REPLAY)
    assert not seen

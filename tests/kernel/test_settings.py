"""What is refused before any traffic, and the parts that need no root."""

import os
from types import SimpleNamespace

import pytest

import pollbench
from pollbench.analysis.errors import InputError, LabError
from pollbench.scenarios.framework.experiment import prepare
from pollbench.scenarios.framework.scale import Scale
from pollbench.scenarios.papers.kernel_polling import RoundTrips
from pollbench.scenarios.sweep import Sweep
from pollbench.testbed.hosts.rig import open_rig
from pollbench.testbed.kernel import receive_paths
from pollbench.testbed.kernel.guest import copy_disk
from pollbench.testbed.kernel.layout import layout_of
from pollbench.testbed.lab import Lab, Node, local_lab


def lab_with(cores):
    return Lab("local", Node("localhost", tuple(range(1, 1 + cores))), Node("localhost", (0,)))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"dut": "socket", "link": "memif"}, "cannot use link=memif"),
        ({"dut": "socket", "protocol": "tcp"}, "protocol=tcp"),
        ({"dut": "socket", "destinations": "random"}, "its own addresses"),
        ({"dut": "xdp", "size": 1522}, "jumbo"),
        ({"link": "veth", "queues": 2}, "one queue"),
        (
            {"dut": "socket", "receive_path": "ee-kbp", "frequency_control": 1, "frequency": "max"},
            "takes over the governor",
        ),
    ],
)
def test_bad_settings_are_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        Sweep().plan(lab_with(2), settings)


@pytest.mark.parametrize(
    ("cores", "settings", "receive", "application"),
    [
        (1, {}, [1], [1]),
        (6, {}, [1], [2]),
        (6, {"cores": 1}, [1], [1]),
        (6, {"place": "guest"}, [1], [2, 3, 4]),
        (6, {"dut": "xdp"}, [1], [1]),
    ],
)
def test_the_application_gets_cpus_of_its_own_where_there_are_any(
    cores, settings, receive, application
):
    lab = lab_with(cores)
    [point] = Sweep().plan(lab, {"dut": "socket", **settings}).points
    layout = layout_of(lab, point)
    assert (point["link"], layout.receive, layout.application) == ("veth", receive, application)


def test_the_papers_six_configurations_come_first():
    points = prepare(RoundTrips(), lab_with(1), Scale("quick"), {"rate": "1kpps"}).plan.points[:6]
    assert [(p["receive_path"], p["frequency_control"], p["cstates"]) for p in points] == [
        ("napi", None, None),
        ("kbp", None, None),
        ("ee-kbp", False, None),
        ("ee-kbp", True, None),
        ("ee-kbp", False, "off"),
        ("ee-kbp", True, "off"),
    ]


def test_threaded_busy_polling_is_refused_on_an_older_kernel():
    settings = {"dut": "socket", "receive_path": "threaded-busy-poll"}
    [point] = Sweep().plan(lab_with(1), settings).points
    with pytest.raises(LabError, match=r"needs Linux 6\.19"):
        receive_paths.require(SimpleNamespace(name="old"), "6.12.9+deb12-amd64", point)


@pytest.mark.parametrize(
    ("after", "reason"),
    [
        ({}, None),
        ({"state": "waiting"}, "not polling"),
        ({"rehooks": "1"}, "lost the port"),
        ({"frequency_errors": "3"}, "frequency"),
    ],
)
def test_a_trial_is_invalid_unless_kbp_did_its_work_throughout(after, reason):
    before = {**dict.fromkeys(receive_paths.kbp.COUNTERS, "0"), "state": "polling", "packets": "5"}
    samples = iter([before, {**before, "packets": "12", **after}])
    host = SimpleNamespace(call=lambda *_: next(samples))
    meter = receive_paths.KbpCounters(
        SimpleNamespace(name="eth0", network=SimpleNamespace(host=host)), "dut_kbp_"
    )
    meter.mark()
    meter.stop()
    readings = meter.read()
    if reason:
        assert reason in readings.invalid[0]
    else:
        assert (readings.invalid, readings.values["dut_kbp_packets"]) == ([], 7)


def test_a_guests_disk_is_copied_whole_and_stays_sparse(quick, tmp_path):
    disk = tmp_path / "disk.img"
    disk.write_bytes(os.urandom(100_000) + bytes(8 << 20) + b"end")
    with open_rig(local_lab()) as rig:
        copy = copy_disk(rig.dut, disk, str(tmp_path / "there"))
    assert (tmp_path / "there/disk.img").read_bytes() == disk.read_bytes()
    assert os.stat(copy).st_blocks * 512 < 4 << 20


def test_sleep_precision_runs_the_services_that_need_no_module(quick, tmp_path):
    settings = {"sleep_time": "100us", "duration": "100ms", "repeats": 1}
    result = pollbench.run("sleep-precision", out=tmp_path, **settings)
    rows = {row["sleep"]: row for row in result.rows("results")}
    assert set(rows) >= {"nanosleep", "nanosleep-precise"}
    for row in rows.values():
        assert row["sleep_p99_us"] >= 100
        assert row["sleep_mean_us"] == pytest.approx(100 + row["overshoot_us"])
        assert 0 < row["cpu_per_sleep_us"] < row["sleep_mean_us"]
    if not os.path.exists("/dev/hr_sleep"):
        assert "hr_sleep" not in rows and "Not measured: hr_sleep" in result.manifest.caveats[0]
        with pytest.raises(LabError, match="not loaded"):
            pollbench.run("sleep-precision", out=tmp_path / "named", sleep="hr_sleep")

from types import SimpleNamespace

import pytest

from pollbench.analysis.store.records import Readings
from pollbench.testbed.agent.meters import rapl, window
from pollbench.testbed.agent.meters.base import Site
from pollbench.testbed.probes.derived import derive
from tests.probes import trees

RANGE_UJ = 65532610987
ONE = {"intel-rapl:0": "package-0"}


class Machine:
    """Its zones draw power while a made-up clock runs."""

    def __init__(self, root, monkeypatch):
        self.root, self.now_s = root, 0.0
        clock = SimpleNamespace(monotonic=lambda: self.now_s)
        for module in (rapl, window):
            monkeypatch.setattr(module, "time", clock)
        monkeypatch.setattr(window, "repeat", self._repeat)

    def _repeat(self, _, tick):
        self.tick = tick
        return window.threading.Event()

    def start(self, zones, vendor=trees.INTEL, range_uj=RANGE_UJ):
        trees.powercap(self.root, zones, vendor, range_uj)
        self.energy_uj = dict.fromkeys(zones, RANGE_UJ - 1000)
        self.draw(0, {})
        self.window = window.Window(Site(str(self.root)), [rapl.Rapl])
        self.window.prepare([0], None)
        self.window.mark()

    def draw(self, seconds, watts):
        self.now_s += seconds
        for zone in self.energy_uj:
            self.energy_uj[zone] += round(watts.get(zone, 0) * seconds * 1e6)
            counter = self.root / f"class/powercap/{zone}/energy_uj"
            counter.write_text(f"{self.energy_uj[zone] % RANGE_UJ}\n")

    def run(self, steps, seconds, watts):
        for _ in range(steps):
            self.draw(seconds, watts)
            self.tick()

    def stop(self):
        self.window.stop()
        return Readings.from_json(self.window.read())


@pytest.fixture
def machine(tmp_path, monkeypatch):
    return Machine(tmp_path, monkeypatch)


def test_intel_zones_are_chosen_by_name_and_nothing_counts_twice(machine):
    zones = {
        "intel-rapl:0": ("package-0", 100),
        "intel-rapl:0:0": ("core", 70),
        "intel-rapl:0:1": ("uncore", 5),
        "intel-rapl:0:2": ("dram", 10),
        "intel-rapl:1": ("psys", 400),
        "intel-rapl:2": ("psys-1", 400),
        "intel-rapl:9": ("package-1-die-0", 40),
        "intel-rapl:a": ("package-1-die-1", 20),
        "intel-rapl:a:0": ("dram", 7),
        "intel-rapl-mmio:0": ("package-0", 100),
    }
    machine.start({folder: name for folder, (name, _) in zones.items()})
    machine.run(5, 0.2, {folder: watts for folder, (_, watts) in zones.items()})
    expected = {"package_watts": 160, "dram_watts": 17, "platform_watts": 400}
    assert machine.stop().values == pytest.approx(expected)


def test_amd_dies_that_mirror_their_socket_count_once(machine):
    zones = {f"intel-rapl:{n:x}": f"package-{n // 8}-die-{n % 8}" for n in range(16)}
    machine.start(zones, trees.AMD)
    machine.run(2, 0.2, dict.fromkeys(zones, 150))
    readings = machine.stop()
    assert readings.values == pytest.approx({"package_watts": 300})
    assert "no such zone" in readings.absent["dram_watts"]


def test_a_long_window_survives_many_wraps_with_a_bounded_series(machine, monkeypatch):
    monkeypatch.setattr(window, "_MAX_SAMPLES", 20)
    machine.start(ONE)
    machine.run(100, 20, {"intel-rapl:0": 100})
    machine.run(100, 20, {"intel-rapl:0": 300})
    readings = machine.stop()
    series = readings.series["power"]
    assert readings.values["package_watts"] == pytest.approx(200)
    assert 10 <= len(series["t_s"]) <= 21
    assert series["package_watts"][0] == pytest.approx(100)
    assert series["package_watts"][-1] == pytest.approx(300)


@pytest.mark.parametrize(
    ("seconds", "watts", "range_uj", "reason"),
    [
        (1, 0, RANGE_UJ, "did not move"),
        (1, 100, 0, "range is unknown"),
        (700, 100, RANGE_UJ, "wrap may have been missed"),
        (0.2, -5000, RANGE_UJ, "reset"),
        (0.01, 100, RANGE_UJ, "too short"),
    ],
)
def test_a_doubtful_counter_gives_a_reason_and_no_number(machine, seconds, watts, range_uj, reason):
    machine.start(ONE, range_uj=range_uj)
    machine.draw(seconds, {"intel-rapl:0": watts})
    readings = machine.stop()
    assert not readings.values and not readings.series
    assert reason in readings.absent["package_watts"]


def test_one_forbidden_socket_does_not_leave_half_the_watts(machine, monkeypatch):
    zones = {**ONE, "intel-rapl:1": "package-1", "intel-rapl:0:0": "dram"}
    machine.start(zones)

    def read_bytes(path, allowed=rapl.read_bytes):
        if "rapl:1" in path:
            raise PermissionError(path)
        return allowed(path)

    monkeypatch.setattr(rapl, "read_bytes", read_bytes)
    machine.run(2, 0.2, dict.fromkeys(zones, 50))
    readings = machine.stop()
    assert readings.values == pytest.approx({"dram_watts": 50})
    assert "closed to this user" in readings.absent["package_watts"]


def test_energy_per_packet_and_other_programs_are_derived():
    values = {"package_watts": 80, "rx_pps": 2e6, "busy_cores": 1.0, "cpu_cores": 0.4}
    readings = Readings(values, {"system_watts": "no BMC"})
    derive(readings)
    assert readings.values["joules_per_mpacket"] == 40
    assert readings.values["other_cpu_cores"] == pytest.approx(0.6)
    assert readings.absent["system_joules_per_mpacket"] == "no BMC"
    readings.values |= {"rx_pps": 0, "corunner_cpu_cores": 0.5}
    derive(readings)
    assert readings.values["other_cpu_cores"] == pytest.approx(0.1)
    assert readings.absent["joules_per_mpacket"] == "no packet was forwarded"

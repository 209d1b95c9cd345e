import os
import re
import subprocess
import threading
from contextlib import closing

import pytest

from pollbench.testbed.agent.meters import bmc, ipmi, redfish
from pollbench.testbed.agent.meters.base import Absent, Site
from pollbench.testbed.agent.meters.window import Window
from tests.probes import bmcs
from tests.probes.bmcs import chassis, power
from tests.waiting import descendants, wait_until

DELL = {"Chassis": chassis("Enclosure.0", "System.Embedded.1")}
DELL["Chassis/System.Embedded.1/Power"] = power(212)
CARD = {"Chassis/Enclosure.0": {"ChassisType": "Card"}, "Chassis/Enclosure.0/Power": power(23)}


@pytest.fixture(scope="module")
def lan(tmp_path_factory):
    with bmcs.simulator(tmp_path_factory.mktemp("bmc")) as fields:
        yield fields


def ipmitools():
    return {pid: line for pid, line in descendants(os.getpid()).items() if "ipmitool" in line}


def test_one_ipmitool_follows_a_named_sensor_with_no_password_in_its_arguments(tmp_path):
    with bmcs.simulator(tmp_path) as fields, closing(ipmi.Ipmi(fields)) as sensor:
        assert sensor.watts() == 154
        running = ipmitools()
        (tmp_path / "watts").write_text("302\n")
        wait_until(lambda: sensor.watts() == 302, "the new value is read")
        assert ipmitools() == running
    assert len(running) == 1
    assert bmcs.PASSWORD not in "".join(running.values())
    assert not ipmitools()


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"sensor": "PS2 Power In"}, "gives no watts but 'Disabled'"),
        ({"sensor": "Missing"}, "has no sensor 'Missing'"),
        ({"sensor": "Inlet Temp"}, "gives no watts but '.*degrees C'"),
        ({"sensor": 'x"\nmc info'}, "cannot name"),
        ({"sensor": None}, "no DCMI power reading.*Invalid command.*pollbench_bmc_sensor"),
        ({"password": "wrong"}, "check the BMC's address, user, password"),
        ({"cipher": "17"}, "invalid authentication algorithm"),
    ],
)
def test_ipmi_failures_have_their_reason(lan, change, reason):
    with pytest.raises(Absent, match=reason):
        ipmi.Ipmi(lan | change).watts()
    assert not ipmitools()


def test_dcmi_agrees_with_ipmitools_own_decoding_and_recovers_from_a_hang(tmp_path, monkeypatch):
    with bmcs.dcmi_in_band(tmp_path, monkeypatch) as server, closing(ipmi.Ipmi({})) as sensor:
        server.watts = 319
        text = subprocess.check_output(["ipmitool", "-I", "open", "dcmi", "power", "reading"])
        assert sensor.watts() == int(re.search(rb"Instantaneous.*?(\d+) Watts", text)[1]) == 319
        server.watts = None
        with monkeypatch.context() as patch, pytest.raises(Absent, match="did not answer"):
            patch.setattr(ipmi, "DEADLINE_S", 0.1)
            sensor.watts()
        server.watts = 120
        assert sensor.watts() == 120


@pytest.mark.parametrize(
    ("resources", "fields"),
    [
        (DELL, {}),
        (DELL | {"Chassis/Enclosure.0/Power": 400}, {}),
        (DELL | CARD, {}),
        (
            {"Chassis": 308, "Chassis/": chassis("1/"), "Chassis/1/Power": 308}
            | {"Chassis/1/Power/": power(212)},
            {},
        ),
        (
            DELL
            | {"Chassis": chassis(0) | {"Members@odata.nextLink": "/redfish/v1/Chassis?$skip=1"}}
            | {"Chassis?$skip=1": DELL["Chassis"]},
            {},
        ),
        ({"Chassis/a b/Power": 500, "Chassis/a%20b/Power": power(212.0)}, {"chassis": "a b"}),
        (
            {
                "Chassis": chassis(1),
                "Chassis/1/EnvironmentMetrics": {"PowerWatts": {"Reading": 212}},
            },
            {},
        ),
    ],
)
def test_redfish_finds_the_reading_once_and_outlasts_closed_connections(resources, fields):
    with bmcs.redfish(resources) as server:
        server.hangs_up = True
        sensor = redfish.Redfish(server.bmc | fields)
        assert sensor.watts() == 212
        server.requests.clear()
        assert sensor.watts() == 212
        assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"Chassis/System.Embedded.1/Power": power(None)}, "no power reading"),
        ({"Chassis/System.Embedded.1/Power": {"PowerControl": "?"}}, "no power reading"),
        ({"Chassis/Enclosure.0/Power": power(900)}, "several chassis.*pollbench_bmc_chassis"),
        (CARD | {"Chassis/System.Embedded.1/Power": 404}, "no power reading for a whole system"),
        ({"Chassis": b"<html>"}, "other than JSON"),
        ({"Chassis": 403}, "refused the user or password"),
        ({"Chassis": 302}, "HTTP 302"),
    ],
)
def test_redfish_failures_have_their_reason(change, reason):
    with bmcs.redfish(DELL | change) as server, pytest.raises(Absent, match=reason):
        redfish.Redfish(server.bmc).watts()


def test_the_password_goes_only_to_a_bmc_whose_certificate_is_trusted(tmp_path):
    own, other = (bmcs.make_certificate(tmp_path / name) for name in ("own", "other"))
    with bmcs.redfish(DELL, own) as server:
        for trusted in (None, other.read_text()):
            with pytest.raises(Absent, match="not trusted"):
                redfish.Redfish(server.bmc | {"certificate": trusted}).watts()
        assert not server.requests
        server.hangs_up = True
        assert redfish.Redfish(server.bmc | {"certificate": own.read_text()}).watts() == 212


def watch(server, until, **fields):
    window = Window(Site(bmc=server.bmc | fields), [bmc.SystemPower])
    window.prepare([0], None)
    server.requests.clear()
    window.mark()
    wait_until(until, "the BMC has been asked")
    window.stop()
    return window.read()


def answers(*watts):
    """Two for finding the sensor, then these, with the last for ever."""
    left = [100, 100, *watts]
    return {"Chassis/1/Power": lambda: power(left.pop(0) if left[1:] else left[0])}


@pytest.fixture
def hurried(monkeypatch):
    monkeypatch.setattr(bmc, "INTERVAL_S", 0.01)


def test_system_power_is_the_mean_of_the_windows_own_samples(hurried):
    with bmcs.redfish(answers(200, 300)) as server:
        report = watch(server, lambda: len(server.requests) > 3, chassis="1")
    count = report["values"]["system_power_samples"]
    assert report["series"]["power_system"]["system_watts"] == [200] + [300] * (count - 1)
    assert report["values"]["system_watts"] == pytest.approx(300 - 100 / count)


@pytest.mark.parametrize(("later", "reason"), [(0, "0 W"), (None, "no power reading")])
def test_a_sensor_that_dies_within_the_window_is_absent(hurried, later, reason):
    with bmcs.redfish(answers(200, later)) as server:
        report = watch(server, lambda: len(server.requests) > 3, chassis="1")
    assert not report["values"]
    assert reason in report["absent"]["system_watts"]


def test_a_bmc_that_hangs_does_not_hold_up_the_window(hurried):
    released, asked = threading.Event(), []

    def hang():
        asked.append(True)
        if asked[2:]:
            released.wait()
        return power(100)

    with bmcs.redfish({"Chassis/1/Power": hang}) as server:
        report = watch(server, lambda: asked[2:], chassis="1")
        released.set()
    assert not report["values"]
    assert re.search("too slowly|needs a window", report["absent"]["system_watts"])


def test_a_refused_password_is_not_tried_again_and_again(hurried):
    with bmcs.redfish(DELL) as server:
        rounds = iter(range(5))
        report = watch(server, lambda: next(rounds, None) is None, password="wrong")
        assert not server.requests
    assert "refused" in report["absent"]["system_watts"]

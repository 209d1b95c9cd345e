import pytest

from pollbench.analysis.errors import InputError
from pollbench.scenarios.sweep import Sweep
from pollbench.testbed.lab import Lab, Node

LOCAL = Lab("local", Node("here", (1,)), Node("here", (0,)))
CABLED = Lab("remote", Node("a", (2, 3), ("0000:01:00.0",)), Node("b", (2,), ("0000:01:00.0",)))


def plan(lab=LOCAL, **given):
    return Sweep().plan(lab, given)


def test_a_key_that_does_not_apply_is_null_and_does_not_multiply():
    points = plan(policy="busy,metronome", vacation="10us,200µs").points
    assert [(p["policy"], p["vacation"]) for p in points] == [
        ("busy", None),
        ("metronome", "10us"),
        ("metronome", "200us"),
    ]


def test_two_spellings_of_a_value_are_one_point():
    assert [p["rate"] for p in plan(rate=["1000kpps", "1 Mpps", "1e6pps"]).points] == ["1Mpps"]


def test_replacing_a_key_brings_in_the_keys_that_depend_on_it():
    busy = plan(policy="busy", vacation="50us").points[0]
    assert busy.replace(policy="metronome")["vacation"] == "50us"


def test_a_command_keeps_its_commas():
    command = "testpmd {eal} -- --eth-peer=0,02:00:00:00:00:01"
    assert [p["dut_command"] for p in plan(dut="command", dut_command=command).points] == [command]


@pytest.mark.parametrize(
    ("lab", "given", "link"),
    [
        (LOCAL, {}, "memif"),
        (LOCAL, {"policy": "busy,interrupt"}, "vhost"),
        (CABLED, {}, "cable"),
    ],
)
def test_the_default_link_suits_every_point(lab, given, link):
    assert {point["link"] for point in plan(lab, **given).points} == {link}


def test_replay_saturates_by_default():
    assert plan(link="replay").points[0]["rate"] == "max"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"polcy": "busy"}, "Did you mean 'policy'"),
        ({"policy": "metronom"}, "Did you mean 'metronome'"),
        ({"rate": "5"}, "packets or bits"),
        ({"rate": "20Mpps"}, "above the line rate"),
        ({"rate": "1Mpps", "size": 1518}, "above the line rate"),
        ({"rate": "1Mpps,"}, "empty"),
        ({"size": 63}, "64 to"),
        ({"duration": "5"}, "no unit"),
        ({"repeats": "2,3"}, "Give it one"),
        ({"link": "replay", "rate": "1Mpps"}, "rate=max"),
        ({"link": "memif", "policy": "interrupt"}, "no Rx interrupts"),
        ({"link": "cable"}, "--lab"),
        ({"dut": "command"}, "{eal}"),
        ({"cores": 2}, "the DUT has 1"),
        ({"routes_file": "/no/such/file"}, "not a file"),
        ({"flows": range(1, 1000), "size": range(64, 1000)}, "over the limit"),
    ],
)
def test_bad_settings_name_cause_and_fix(given, message):
    with pytest.raises(InputError, match=message.replace("{", r"\{")) as refusal:
        plan(**given)
    assert refusal.value.fix


def test_points_that_are_compared_stay_on_one_pair():
    whole = plan(policy="busy,metronome", rate="1kpps,2kpps,3kpps")
    shares = whole.shares(2, ["rate"])
    assert sorted(len(share.points) for share in shares) == [2, 4]
    first, second = ({point["rate"] for point in share.points} for share in shares)
    assert not first & second
    assert {point for share in shares for point in share.points} == set(whole.points)


@pytest.mark.parametrize(
    "swept",
    [
        {"rate": "1kpps,max,0", "ip": "4,6", "protocol": "udp,tcp", "vlan": "none,5"},
        {"policy": "busy,metronome,auto", "vacation": "20us,30us", "directions": "1,2"},
        {"dut": "linux,dataplane", "size": "64,1518", "ports": "1,2", "nf": "l2,l3+dedup"},
        {"pattern": "constant,bursts", "burst_on": "1ms,2ms", "src_ip": "10.0.0.1,10.0.0.0/20"},
    ],
)
def test_a_point_that_a_plan_derives_from_another_is_as_one_made_anew(swept):
    for point in plan(**swept).points:
        anew = point.replace()
        assert (dict(point), point.setup) == (dict(anew), anew.setup)

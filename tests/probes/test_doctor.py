import re
from dataclasses import replace

import pytest
import yaml

from pollbench.testbed.doctor import cabling, hosts
from pollbench.testbed.doctor.finding import point_with
from pollbench.testbed.hosts.rig import open_rig
from pollbench.testbed.lab import Lab, Node, local_lab

PORT = "0000:3b:00.0"
LAB = Lab("remote", Node("dut", (2,), ("d0", "d1")), Node("tester", (2,), ("g0", "g1")))
SLOT = {f"{which}_link_width": "8" for which in ("current", "max")}
SLOT |= {f"{which}_link_speed": "8.0 GT/s" for which in ("current", "max")}
FACTS = {
    "online_cpus": "0-7",
    "allowed_cpus": [0, 1, 4, 5],
    "isolated_cpus": "2-3,6-7",
    "irq_default_affinity": "00,00000033",
    "virtual_machine": False,
    "cpu_model": "A CPU",
    "numa_cpus": {"node0": "0-3", "node1": "4-7"},
    "ports": {PORT: {"model": "X710", **SLOT}},
}
BOUND = {"driver": "vfio-pci", "numa_node": 0, "free_hugepages_mb": 2048}


def complaints(findings):
    found = [finding for finding in findings if finding.status != "ok"]
    assert all(finding.fix for finding in found)
    return "; ".join(f"{finding.status}: {finding.text}" for finding in found)


@pytest.mark.parametrize(
    ("heard", "second", "dut_received", "complaint"),
    [
        ([[1], [0]], {}, 9, ""),
        ([[0], [1]], {}, 9, "problem: the two cables are crossed"),
        ([[1], [0]], {}, 0, "problem: .*came back, but not through the DUT"),
        ([[], []], {}, 0, "problem: .*did not reach the DUT"),
        ([[1], []], {}, 9, "problem: .*do not come back on every port"),
        ([[], []], {"link_up": False}, 0, "problem: the link of tester's g1 is down"),
        ([[1], [0]], {"speed_bps": 1e9}, 9, "problem: g1 runs at 1Gbps, and the lab says 10Gbps"),
    ],
)
def test_cables_are_judged_by_where_frames_come_back(heard, second, dut_received, complaint):
    ports = [{"link_up": True, "speed_bps": 10e9, "heard_from": sources} for sources in heard]
    ports[1] |= second
    assert re.fullmatch(complaint, complaints(cabling.judge_cables(LAB, ports, dut_received)))


@pytest.mark.parametrize(
    ("state", "slot", "complaint"),
    [
        ({}, {}, ""),
        ({"driver": "mlx5_core"}, {}, ""),
        ({"driver": "i40e"}, {}, "problem: it is bound to i40e, not to vfio-pci"),
        ({"free_hugepages_mb": 0}, {}, "problem: none are free on NUMA node 0"),
        ({"numa_node": 1}, {}, "warning: .* is on node 1, and CPUs 2,3 are not"),
        ({"numa_node": -1}, {}, "warning: the firmware does not say which node .*"),
        ({}, {"current_link_width": "4"}, "warning: .* runs x4 at 8.0 GT/s, and could run x8 .*"),
    ],
)
def test_a_port_is_judged_by_driver_memory_locality_and_slot(state, slot, complaint):
    facts = FACTS | {"ports": {PORT: FACTS["ports"][PORT] | slot}}
    findings = hosts.port_findings(facts, [2, 3], PORT, BOUND | state, for_dpdk=True)
    assert re.fullmatch(complaint, complaints(findings))


@pytest.mark.parametrize(
    ("cores", "facts", "complaint"),
    [
        ([2, 6], {}, ""),
        ([2, 3], {}, "warning: CPUs 2-3 share a core.*"),
        ([2, 4], {}, "warning: other programs may run on CPUs 4"),
        ([2], {"irq_default_affinity": "ff"}, "warning: new interrupts may land on CPUs 2"),
        ([2, 6], {"online_cpus": "0-3"}, "problem: CPUs 6 are not online.*"),
    ],
)
def test_cpus_are_judged_by_sharing_and_isolation(cores, facts, complaint):
    findings = [*hosts.cpu_findings(FACTS | facts, cores, ["0-1", "2-3", "4-5", "6-7"])]
    findings.append(hosts.isolation(FACTS | facts, cores, cabled=True))
    assert re.fullmatch(complaint, complaints(findings))


def test_this_machine_passes_frames_and_has_every_probe_explained(cli, quick):
    output = cli("doctor").stdout
    assert re.search(r"ok +link=memif +frames pass through the DUT", output)
    for subject in ("CPU per core", "RAPL", r"System power \(BMC\)", "governor", "dut=testpmd"):
        assert re.search(rf"(ok|absent) +{subject} +\w", output)
    assert "Runs are possible" in output


def test_every_problem_of_a_lab_is_listed_and_the_first_is_the_error(cli, quick, tmp_path):
    groups = {
        role: {
            "hosts": {f"the-{role}": {"pollbench_cores": n, "pollbench_ports": f"ffff:ff:1f.{n}"}}
        }
        for n, role in enumerate(("generator", "dut"))
    }
    variables = {"pollbench_build": str(tmp_path), "pollbench_line_rate": "10G"}
    groups["all"] = {"vars": variables | {"ansible_connection": "local"}}
    (tmp_path / "lab.yml").write_text(yaml.safe_dump(groups))
    done = cli("doctor", "--lab", tmp_path / "lab.yml", status=3)
    assert re.search(r"runs are not possible: build: (?s:.*)pollbench provision", done.stderr)
    assert (
        len(re.findall(r"problem +port ffff:ff:1f.\d +there is no such device", done.stdout)) == 2
    )
    assert "cabling" not in done.stdout


def test_frames_over_two_virtual_ports_come_back_as_over_straight_cables(quick):
    with open_rig(local_lab()) as rig:
        point = point_with(rig.lab, link="memif", ports=2, directions=2)
        ports, dut_received = cabling.send_frames(rig, point)
    assert dut_received
    (finding,) = cabling.judge_cables(replace(LAB, kind="guests"), ports, dut_received)
    assert finding.text == "frames pass through the DUT: g0 to d0, g1 to d1"

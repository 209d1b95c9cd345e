"""dut=external, against a router in a namespace. pollbench runs in another, with two ports."""

import subprocess
from contextlib import ExitStack

import pytest
from tests.conftest import Cli
from tests.inventory.test_inventory import YAML
from tests.needs import need_root

from pollbench.testbed.inventory import load_labs

HOLDER = "mount -t sysfs sysfs /sys; sysctl -qw net.ipv6.conf.default.disable_ipv6=1; echo; cat"


class Beside(Cli):
    def __init__(self, tester, router):
        self.tester, self.router = tester, router

    def argv(self, *words, **settings):
        return ["nsenter", "-t", str(self.tester), "-n", "-m", *super().argv(*words, **settings)]

    def on(self, pid, script):
        subprocess.run(["nsenter", "-t", str(pid), "-n", "sh", "-ec", script], check=True)


@pytest.fixture
def box():
    need_root("make namespaces")
    with ExitStack() as stack:
        pids = []
        for _ in range(2):
            argv, pipe = ["unshare", "-n", "-m", "sh", "-c", HOLDER], subprocess.PIPE
            holder = stack.enter_context(subprocess.Popen(argv, stdin=pipe, stdout=pipe))
            holder.stdout.readline()
            pids.append(holder.pid)
        box = Beside(*pids)
        for n in range(2):
            box.on(
                box.tester, f"ip link add t{n} up mtu 9000 type veth peer r{n} netns {box.router}"
            )
            box.on(box.router, f"ip link set r{n} up; ip addr add 198.{18 + n}.255.254/16 dev r{n}")
        box.on(box.router, "sysctl -qw net.ipv4.ip_forward=1")
        yield box


@pytest.fixture
def keys(quick):
    gateway = "198.18.255.254+198.19.255.254"
    own = {"dut": "external", "interfaces": "t0+t1", "gateway": gateway, "flows": 16}
    return quick | own | {"rate": "5kpps", "retries": 30}


def test_all_of_rfc_2544(box, keys, tmp_path):
    forward = "sysctl -w net.ipv4.ip_forward"
    flap = f"nsenter -t {box.router} -n sh -c '{forward}=0; sleep 0.2; {forward}=1'"
    short = {"size": 64, "reset_duration": "1s", "drain": "50ms", "step": "50%"}
    box("run", "rfc2544", "--out", tmp_path, reset_command=flap, **keys | short)
    rows = {row["phase"]: row for row in box.export(tmp_path, "results")}
    assert rows.keys() == {"throughput", "latency", "loss", "back-to-back", "recovery", "reset"}
    assert rows["throughput"]["throughput_pps"] >= 1000 and rows["latency"]["latency_p50_us"] > 0
    assert rows["reset"]["reset_ms"] >= 200
    assert {row["cpu_cores"] for row in box.export(tmp_path)} == {None}


def test_watts_come_from_a_command_and_nothing_else_from_this_host(box, keys, tmp_path):
    keys |= {"duration": "2.2s", "power_command": "echo 41.5 W"}
    box("run", "sweep", "--out", tmp_path, **keys)
    (row,) = [row for row in box.export(tmp_path) if row["valid"]]
    assert row["system_watts"] == 41.5 and row["received"] > 0.8 * row["sent"]
    assert row["cpu_cores"] is row["busy_cores"] is row["package_watts"] is None


@pytest.mark.parametrize(
    ("on_router", "changed", "cause"),
    [
        ("true", {"dst_ip": "10.1.1.1"}, "no route for the test addresses"),
        ("true", {"size": 4000}, "over the DUT's MTU"),
        ("ip link set r0 mtu 9000", {"size": 4000}, "the frames are over the DUT's MTU"),
        ("ip addr flush dev r0", {}, "no neighbour: the DUT does not answer ARP"),
    ],
)
def test_a_known_cause_of_loss_is_named(box, keys, tmp_path, on_router, changed, cause):
    box.on(box.router, on_router)
    said = box("run", "sweep", "--out", tmp_path, status=3, **keys | changed | {"retries": 0})
    assert cause in said.stderr


def test_an_inventory_names_a_box_with_no_cores_ports_or_login(cli, tmp_path):
    text = YAML.replace("pollbench_ports: [0000:3b:00.0, 0000:3b:00.1]", "pollbench_external: true")
    (path := tmp_path / "lab.yml").write_text(text)
    (lab,) = load_labs(path)
    assert lab.describe()["dut"] == {"host": "left", "cores": [], "ports": []}
    shown = cli("run", "rfc2544", "--lab", path, "--dry-run").stdout
    assert "dut=external" in shown and "link=cable" in shown

"""The path of a real lab, in guests. The tests share one pair of guests and run in this order."""

import json
import signal
import subprocess
import time
from contextlib import closing

import pytest
from ansible.parsing.vault import VaultLib, VaultSecret

from pollbench.analysis.errors import LabError
from pollbench.analysis.store.records import EMULATED
from pollbench.testbed.inventory import load_labs

pytestmark = [pytest.mark.guests, pytest.mark.timeout(1500)]

# A trial may be two frames short, so at this rate the emulator may stall for 40 ms at its end.
SLOW = {"rate": "50pps", "duration": "2s", "repeats": 1, "retries": 30, "drain": "10s"}
TEST_PORTS = ("0000:00:10.0", "0000:00:11.0")
UDP_RECEIVED = "awk '/^Udp: [0-9]/ {print $2}' /proc/net/snmp"
# The agent is the parent of the DUT's program.
KILL_ROOTS_AGENT = """
readlink /sys/bus/pci/devices/0000:00:10.0/driver
echo two words | sudo -S kill -KILL $(ps -o ppid= -C pollbench-echo)
"""
# The image comes with these, and a teardown removes them.
MODULE_SOURCES = {"/usr/src/pollbench-hr-sleep-1.0", "/usr/src/pollbench-kbp-1.0"}
# These follow the kernel's arguments, until a reboot.
BY_KERNEL_ARGUMENTS = ("/proc/irq/default_smp_affinity", "/sys/devices/virtual/workqueue")


@pytest.fixture(scope="module")
def untouched(guests):
    # sshd may answer before every device has its driver.
    for role in ("dut", "generator"):
        guests.shell(role, "sudo udevadm settle --timeout=600")
    return guests.state()


@pytest.fixture(scope="module")
def provisioned(cli, guests, untouched):
    cli("provision", "--lab", guests.inventory)
    return guests.state()


def test_check_changes_nothing_and_the_ssh_port_is_refused(cli, guests, untouched, tmp_path):
    lab = guests.variant(tmp_path, pollbench_ports=["00:10.0", "00:02.0"])
    done = cli("provision", "--lab", lab, "--check", status=3)
    assert "guest-dut: pollbench_ports: 0000:00:02.0 (enp0s2) carries the SSH" in done.stderr
    for change in ("reserve 384 hugepages", "bind 0000:00:11.0 (e1000e)"):
        assert f"guest-generator: would {change}" in done.stdout
    assert guests.state() == untouched


def test_provisioning_takes_effect(guests, provisioned):
    for lines in provisioned.values():
        assert {f"port {port} vfio-pci (null)" for port in TEST_PORTS} <= set(lines)
        assert {"port 0000:00:02.0 virtio-pci (null)", "nr_hugepages:384"} <= set(lines)
    assert "/proc/irq/default_smp_affinity:1" in provisioned["dut"]
    assert {"hr_sleep ", "kbp ", "/dev/ipmi0 660 pollbench"} <= set(provisioned["dut"])
    script = "cat /sys/devices/system/cpu/isolated; test -r /dev/hr_sleep && ipmitool mc info"
    assert guests.shell("dut", script).startswith("1\nDevice ID")


@pytest.fixture(scope="module")
def with_sudo_password(guests, provisioned, tmp_path_factory):
    """From here on the DUT's sudo wants a password, which is in Vault."""
    guests.shell(
        "dut",
        """sudo sh -c 'echo "lab:two words" | chpasswd -c SHA256
        echo "lab ALL=(ALL) ALL" >/etc/sudoers.d/pollbench'""",
    )
    folder = tmp_path_factory.mktemp("vault")
    (folder / "password").write_text("open sesame")
    (folder / "host_vars").mkdir()
    secret = VaultLib().encrypt("ansible_become_password: two words", VaultSecret(b"open sesame"))
    (folder / "host_vars/guest-dut.yml").write_bytes(secret)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ANSIBLE_VAULT_PASSWORD_FILE", str(folder / "password"))
        yield guests.variant(folder)


def test_a_second_provisioning_changes_nothing(cli, with_sudo_password):
    assert cli("provision", "--lab", with_sudo_password).stdout.endswith("Nothing to change.\n")


def test_a_missing_or_wrong_sudo_password(guests, with_sudo_password, tmp_path):
    for password, message in (("", "sudo needs a password"), ("one", "did not accept")):
        (lab,) = load_labs(guests.variant(tmp_path, ansible_become_password=password))
        with closing(lab.dut.connect()) as transport, pytest.raises(LabError, match=message):
            transport.open(["true"], root=True)


def test_doctor_sends_frames_through_both_cables(cli, with_sudo_password):
    findings = " ".join(cli("doctor", "--lab", with_sudo_password).stdout.split())
    cables = ", ".join(f"{port} to {port}" for port in TEST_PORTS)
    assert f"frames pass through the DUT: {cables}" in findings
    assert "CPUs 1 are isolated" in findings


def test_a_sweep_on_vfio_and_hugepages(cli, with_sudo_password, tmp_path):
    out = tmp_path / "out"
    settings = SLOW | {"policy": "busy,metronome", "sleep": "hr_sleep"}
    cli("run", "sweep", "--lab", with_sudo_password, "--out", out, **settings)
    valid = [trial for trial in cli.export(out) if trial["valid"]]
    assert sorted(trial["policy"] for trial in valid) == ["busy", "metronome"]
    for trial in valid:
        assert trial["link"] == "cable"
        assert trial["sent"] == pytest.approx(100, abs=3)
        assert trial["received"] > 50 and trial["latency_p50_us"] > 0
    assert "--in-memory" in (log := (out / "logs/dut.log").read_text()) and "IOMMU type 1" in log
    assert EMULATED in (out / "report.html").read_text()
    assert not [path for path in out.rglob("*.*") if b"two words" in path.read_bytes()]


def await_second_trial(run, guests, journal):
    """Returns once a valid trial is stored and the DUT receives the traffic of a later one."""

    def wait_while(condition):
        while condition():
            assert run.poll() is None, run.stderr.read()
            time.sleep(0.5)

    def has_valid_trial():
        lines = journal.read_text().split("\n")[:-1] if journal.exists() else []
        return any(json.loads(line)["invalid_reason"] is None for line in lines)

    wait_while(lambda: not has_valid_trial())
    received = guests.shell("dut", UDP_RECEIVED)
    wait_while(lambda: guests.shell("dut", UDP_RECEIVED) == received)


def test_restore_after_a_kill_in_mid_trial(cli, guests, provisioned, with_sudo_password, tmp_path):
    """This DUT takes a port from vfio-pci and attaches kbp to it, so there is much to undo."""
    out, lab = tmp_path / "out", ["--lab", with_sudo_password]
    # Many points of one repeat, so that the same DUT stays up throughout.
    flows = ",".join(map(str, range(1, 300)))
    settings = SLOW | {"dut": "socket", "receive_path": "ee-kbp", "flows": flows}
    argv = cli.argv("run", "sweep", *lab, "--out", out, **settings)
    with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True) as run:
        try:
            await_second_trial(run, guests, out / "trials.jsonl")
            assert "is in use by" in cli("provision", *lab, status=3).stderr
            # The generator's agent cleans up by itself. The DUT's gets no chance to, and the
            # controller none to notice.
            run.send_signal(signal.SIGSTOP)
            assert "e1000e" in guests.shell("dut", KILL_ROOTS_AGENT)
        finally:
            run.kill()
    restored = cli("restore", *lab, "--wait", "5min").stdout
    assert "back from kbp" in restored and "guest-dut: 0000:00:10.0 back to vfio-pci" in restored
    assert guests.state() == provisioned
    kept = next(trial for trial in cli.export(out) if trial["valid"])
    assert kept["received"] > 0 and kept["dut_kbp_packets"] > 0 and kept["dut_kbp_wakeups"] > 0


def test_the_teardown_gives_the_hosts_back(cli, guests, untouched, with_sudo_password):
    # A second reboot would show nothing new.
    lab = with_sudo_password
    lab.write_text(lab.read_text().replace("allow_reboot: true", "allow_reboot: false"))
    assert "a reboot is needed" in cli("provision", "--lab", lab, "--teardown").stdout
    for role, lines in guests.state().items():
        differing = {
            line
            for line in set(lines) ^ set(untouched[role])
            if not line.startswith(BY_KERNEL_ARGUMENTS)
        }
        assert differing == (MODULE_SOURCES if role == "dut" else set())

import time

import pytest

from tests.kmod.guest import NIC_MODELS
from tests.kmod.kbp import MODES, ROOT, Attachment, assert_left_to_the_softirq, assert_polled

pytestmark = [pytest.mark.guests, pytest.mark.timeout(900)]
CPUFREQ = "/sys/devices/system/cpu/cpu1/cpufreq"
LOW_KHZ, MIDDLE_KHZ, TOP_KHZ = 1_000_000, 2_000_000, 3_000_000


@pytest.fixture
def wire(guest):
    return guest.wires["virtio_net"]


@pytest.fixture
def governor(guest):
    guest.run(f"insmod /fake_cpufreq.ko; echo userspace > {CPUFREQ}/scaling_governor")
    guest.run(f"echo {MIDDLE_KHZ} > {CPUFREQ}/scaling_setspeed")


def wait_for_frequency(guest, khz):
    guest.wait_for(f"grep -q {khz} {CPUFREQ}/cpuinfo_cur_freq")


def spaced_echoes(wire, count, gap_s):
    lost = 0
    for _ in range(count):
        time.sleep(gap_s)
        lost += wire.lost_of(1)
    return lost


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("driver", NIC_MODELS)
def test_the_module_polls_every_packet_of_its_device_and_no_other(guest, driver, mode):
    attachment = Attachment(guest, driver, mode=mode)
    wire = guest.wires[driver]
    assert_polled(attachment, wire, 100)
    assert_polled(attachment, wire, 400, burst=200)

    other = next(other for other in guest.wires.values() if other is not wire)
    grown = attachment.growth(lambda: other.lost_of(50))
    assert grown["packets"] == 0 and grown["net_rx"] >= 25

    guest.run(f"echo {driver} > {ROOT}/detach")
    assert attachment.threads() == {}
    assert_left_to_the_softirq(guest, wire)


def test_idle_ee_kbp_uses_no_cpu_and_kbp_a_whole_one(guest, wire):
    def cpu_share():
        pid = attachment.threads()["rx0"]
        sample = f"cut -d' ' -f1 /proc/uptime /proc/{pid}/schedstat"
        start_s, start_ns, end_s, end_ns = map(
            float, guest.run(f"{sample}; sleep 1; {sample}").split()
        )
        assert guest.run(f"grep Cpus_allowed_list /proc/{pid}/status").split()[1] == "1"
        return (end_ns - start_ns) / 1e9 / (end_s - start_s)

    attachment = Attachment(guest, wire.driver, mode="ee-kbp")
    assert cpu_share() == 0
    attachment.set("mode", "kbp")
    # A stall of the emulator between the two files of a sample spoils that sample.
    assert any(0.8 < cpu_share() < 1.2 for _ in range(10))


@pytest.mark.parametrize(("mode", "sleeps"), [("kbp", False), ("ee-kbp", True)])
def test_only_ee_kbp_sleeps_between_packets(guest, mode, sleeps):
    attachment = Attachment(guest, "e1000e", mode=mode)
    grown = attachment.growth(lambda: spaced_echoes(guest.wires["e1000e"], 20, 0.01))
    for counter in ("sleeps", "wakeups"):
        assert grown[counter] >= 10 if sleeps else grown[counter] == 0


def test_frequency_is_high_for_every_packet_low_when_idle_and_restored(guest, wire, governor):
    attachment = Attachment(guest, wire.driver, frequency_control=1)
    wait_for_frequency(guest, LOW_KHZ)
    grown = attachment.growth(lambda: spaced_echoes(wire, 100, 0.005))
    seen = guest.run("cd /sys/module/fake_cpufreq/parameters; cat packets_at_top packets_below_top")
    assert seen.split() == ["100", "0"]
    assert grown["frequency_changes"] >= 50 and grown["frequency_errors"] == 0
    wait_for_frequency(guest, LOW_KHZ)
    guest.run("rmmod kbp")
    assert int(guest.run(f"cat {CPUFREQ}/cpuinfo_cur_freq")) == MIDDLE_KHZ


def test_a_sleeping_thread_does_not_slow_a_polling_one_on_its_cpu(guest, wire, governor):
    Attachment(guest, "e1000e", mode="kbp", frequency_control=1)
    assert_polled(Attachment(guest, wire.driver, frequency_control=1), wire)
    assert int(guest.run(f"cat {CPUFREQ}/cpuinfo_cur_freq")) == TOP_KHZ


def test_losing_the_governor_is_counted_and_loses_no_packet(guest, wire, governor):
    attachment = Attachment(guest, wire.driver, frequency_control=1)
    guest.run(f"echo performance > {CPUFREQ}/scaling_governor")
    grown = assert_polled(attachment, wire)
    assert grown["frequency_errors"] > 0 and grown["frequency_changes"] == 0


def test_lingering_holds_the_frequency_only_while_interrupts_are_frequent(guest, wire, governor):
    attachment = Attachment(guest, wire.driver, frequency_control=1, linger_ns=100_000_000)
    frequent = attachment.growth(lambda: spaced_echoes(wire, 100, 0.002))
    assert frequent["linger_hits"] >= 50 and frequent["frequency_changes"] < 50
    wait_for_frequency(guest, LOW_KHZ)

    attachment.set("linger_ns", 1000)
    rare = attachment.growth(lambda: spaced_echoes(wire, 20, 0.02))
    assert rare["linger_hits"] <= 2 and rare["frequency_changes"] >= 20

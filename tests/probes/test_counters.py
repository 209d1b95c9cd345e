"""CPU time, interrupts, frequency, idle states, perf counters and memory bandwidth."""

import os
import struct
import subprocess
import sys
import time

import pytest

from pollbench.testbed.agent.meters import cpu, events, frequency, idle, interrupts, memory, perf
from pollbench.testbed.agent.meters.base import Absent, Site
from pollbench.testbed.agent.meters.window import Window
from tests.needs import need_root
from tests.probes import trees
from tests.probes.trees import report_of, under, write

CPU = min(os.sched_getaffinity(0))
# The kernel's software unit, whose event 0 counts a CPU's nanoseconds.
SOFTWARE = 1
CPU_CLOCK = events.PerfEvent(SOFTWARE, 0)
UNITS = "bus/event_source/devices"


def prepared(kind, root="/sys", cpus=(CPU,), group_id=None, **site):
    meter = kind(Site(str(root), **site))
    meter.prepare(list(cpus), group_id)
    return meter


def over_a_real_window(meter, seconds=0.2):
    """Its values, and the least and most time that can have passed between its snapshots."""
    t0, before, t1 = time.monotonic(), meter.snapshot(), time.monotonic()
    time.sleep(seconds)
    t2, after, t3 = time.monotonic(), meter.snapshot(), time.monotonic()
    # Over a window of one second, rates are counts.
    return report_of(meter, (0, before), (1, after)), (t2 - t1) * 0.99, (t3 - t0) * 1.01


def test_core_time_is_split_by_cpu_and_kind():
    before = b"cpu  9 9 9 9 9 9 9 9\ncpu1 0 0 0 0 0 0 0 0 0 0\ncpu10 0 0 0 0 0 0 0 0 0 0\n"
    after = b"cpu  9 9 9 9 9 9 9 9\ncpu1 5 0 5 90 10 4 40 20 0 0\ncpu10 200 0 0 0 0 0 0 0 0 0\n"
    values = report_of(prepared(cpu.Cores, cpus=[1, 10]), (0, before), (2, after)).values
    assert values["cpu1_busy_share"] == 0.5
    assert values["cpu10_busy_share"] == 1
    totals = [values[f"{name}_cores"] for name in ("busy", "softirq", "irq", "steal")]
    assert totals == pytest.approx([1.5, 0.2, 0.02, 0.1])


def test_two_spinners_on_one_cpu_are_seen_to_wait_for_each_other():
    spin = f"import os; os.sched_setaffinity(0, [{CPU}]); print(os.fork(), flush=True)\nwhile 1: 0"
    with subprocess.Popen(
        [sys.executable, "-Sc", spin], stdout=subprocess.PIPE, process_group=0
    ) as spinners:
        try:
            assert spinners.stdout.readline() and spinners.stdout.readline()
            meter = prepared(cpu.Threads, group_id=spinners.pid)
            report, _, most_s = over_a_real_window(meter, 0.5)
        finally:
            os.killpg(spinners.pid, 9)
    ran_s = [s for name, s in report.values.items() if name.startswith("thread_")]
    assert len(ran_s) == 2
    assert 0 < sum(ran_s) <= most_s + 0.02
    assert report.values["runqueue_wait_cores"] > min(ran_s) / 2
    assert report.values["context_switches_per_s"] >= 1


def test_interrupts_are_counted_on_the_duts_cpus_and_for_its_port(tmp_path):
    hard = (
        "  CPU0 CPU2\n 30: {} {} IR-PCI-MSI 5-edge vfio-msix[0]\n 31: 0 {} PCI-MSI 6-edge disk\n"
        "LOC: 0 {} Local timer\nCAL: 0 {n} Function call\nTLB: 0 {n} TLB shootdowns\nERR: 0\n"
    )
    soft = " CPU0 CPU1 CPU2\n NET_RX: {} 0 {}\n"
    before = hard.format(0, 0, 2**32 - 1, 0, n=0).encode(), soft.format(0, 0).encode()
    after = hard.format(1000, 20, 5, 500, n=4).encode(), soft.format(70, 8).encode()
    write(tmp_path, {"bus/pci/devices/0000:01:00.0/msi_irqs/30": "msix"})
    meter = prepared(interrupts.Interrupts, tmp_path, [2], ports=["0000:01:00.0"])
    assert report_of(meter, (0, before), (2, after)).values == {
        "interrupts_per_s": 265,
        "device_interrupts_per_s": 13,
        "timer_interrupts_per_s": 250,
        "net_rx_softirqs_per_s": 4,
        "port_interrupts_per_s": 510,
    }


def test_frequency_and_idle_states_are_shares_of_the_window(tmp_path):
    folder = f"{trees.CPU}/cpu{CPU}"
    trees.power_management(tmp_path, [CPU])
    write(tmp_path, {f"{folder}/cpufreq/stats/time_in_state": "1500000 10\n800000 0"})
    meters = [prepared(kind, tmp_path) for kind in (frequency.Frequency, idle.IdleStates)]
    allowed, before = os.sched_getaffinity(0), [meter.snapshot() for meter in meters]
    write(
        tmp_path,
        {
            f"{folder}/cpufreq/stats/time_in_state": "1500000 160\n800000 50",
            f"{folder}/cpufreq/scaling_cur_freq": 800000,
            f"{folder}/cpuidle/state1/time": 200_000,
            f"{folder}/cpuidle/state2/time": 1_000_000,
        },
    )
    speeds, sleeps = (
        report_of(meter, (0, first), (2, meter.snapshot())).values
        for meter, first in zip(meters, before, strict=True)
    )
    assert speeds == {
        "frequency_mhz": 1150,
        "frequency_1500mhz_share": 0.75,
        "frequency_800mhz_share": 0.25,
    }
    shares = [sleeps[f"cstate_{name}share"] for name in ("c1_", "c1e_", "c6_", "")]
    assert shares == pytest.approx([0.1, 0.5, 0, 0.6])
    assert os.sched_getaffinity(0) == allowed


def test_a_multiplexed_count_is_scaled_and_an_uncounted_one_is_absent():
    before = struct.pack("QQQ", 100, 1000, 1000)
    assert events.counted(before, struct.pack("QQQ", 400, 5000, 2000)) == 1200
    with pytest.raises(Absent, match="held"):
        events.counted(before, struct.pack("QQQ", 100, 5000, 1000))


def test_an_event_is_assembled_from_scattered_fields(tmp_path):
    files = {"type": 17, "events/e": "event=0x1c7,umask=0x03,edge"}
    write(
        tmp_path,
        files | under("format", event="config:0-7,32-35", umask="config:8-15", edge="config:18"),
    )
    assert events.named(str(tmp_path), "e") == events.PerfEvent(17, 0x1_0004_03C7)


def test_the_kernels_counters_are_read_and_a_missing_one_spares_the_rest():
    need_root("count on a whole CPU")
    unknown = events.PerfEvent(SOFTWARE, 999)
    names = {"cycles": CPU_CLOCK, "instructions": CPU_CLOCK, "llc_references": unknown}
    meter = perf.CoreCounters(Site(), names)
    meter.prepare([CPU], None)
    report, least_s, most_s = over_a_real_window(meter)
    assert least_s < report.values["cycles_per_s"] / 1e9 < most_s
    assert report.values[f"cpu{CPU}_cycles_per_s"] == report.values["cycles_per_s"]
    assert least_s / most_s < report.values["instructions_per_cycle"] < most_s / least_s
    assert "no such perf counter" in report.absent["llc_references_per_s"]


def software_unit(name, *event_names, scale=None):
    files = {"type": SOFTWARE, "cpumask": CPU, "format/event": "config:0-7"}
    for event in event_names:
        files[f"events/{event}"] = "event=0x00"
        if scale:
            files |= {f"events/{event}.scale": scale, f"events/{event}.unit": "MiB"}
    return under(f"{UNITS}/{name}", **files)


def test_busy_frequency_is_the_tscs_times_aperf_over_mperf(tmp_path):
    need_root("count on a whole CPU")
    write(tmp_path, software_unit("msr", "aperf", "mperf", "tsc"))
    report, least_s, most_s = over_a_real_window(prepared(frequency.BusyFrequency, tmp_path))
    assert least_s**2 / most_s < report.values["busy_frequency_mhz"] / 1e3 < most_s**2 / least_s


def test_memory_channels_are_summed_and_free_running_twins_left_out(tmp_path):
    need_root("count on a whole CPU")
    cache_line = "6.103515625e-5"
    for channel in ("uncore_imc_0", "uncore_imc_1"):
        write(
            tmp_path, software_unit(channel, "cas_count_read", "cas_count_write", scale=cache_line)
        )
    write(tmp_path, software_unit("uncore_imc_free_running_0", "read", "write", scale=cache_line))
    report, least_s, most_s = over_a_real_window(prepared(memory.Bandwidth, tmp_path))
    assert least_s < report.values["memory_read_bytes_per_s"] / (2 * 64e9) < most_s
    assert least_s < report.values["memory_bytes_per_s"] / (4 * 64e9) < most_s
    assert report.values["memory_bandwidth_source"] == "memory controller"


def test_resctrl_is_summed_over_caches_and_control_groups(tmp_path):
    places = ("mon_data/mon_L3_00", "mon_data/mon_L3_01", "other/mon_data/mon_L3_00")
    counters = [f"fs/resctrl/{p}/mbm_total_bytes" for p in (*places, f"mon_groups/m/{places[0]}")]
    meter = prepared(memory.Bandwidth, write(tmp_path, dict.fromkeys(counters, 500)))
    before = meter.snapshot()
    write(tmp_path, dict.fromkeys(counters, 2500))
    report = report_of(meter, (0, before), (2, meter.snapshot()))
    assert report.values == {"memory_bytes_per_s": 3000, "memory_bandwidth_source": "resctrl"}
    write(tmp_path, {counters[0]: "Unavailable"})
    with pytest.raises(Absent, match="unavailable"):
        report_of(meter, (0, before), (2, meter.snapshot()))


def test_a_file_that_vanishes_costs_one_instrument_and_one_trial(tmp_path):
    trees.power_management(tmp_path, [CPU])
    window = Window(Site(str(tmp_path)), [frequency.Frequency, interrupts.Interrupts])
    reports = []
    for vanishes in (True, False):
        trees.power_management(tmp_path, [CPU])
        window.prepare([CPU], None)
        window.mark()
        if vanishes:
            (tmp_path / f"{trees.CPU}/cpu{CPU}/cpufreq/scaling_cur_freq").unlink()
        window.stop()
        reports.append(window.read())
    assert "could not be read" in reports[0]["absent"]["frequency_mhz"]
    assert "interrupts_per_s" in reports[0]["values"]
    assert reports[1]["values"]["frequency_mhz"] == 1500

"""The preloaded library, by itself and through `pollbench exec`, on the real testpmd."""

import json
import os
import subprocess

import pytest

import pollbench
from tests.needs import need_program
from tests.program import eal, read_pcap, write_pcap
from tests.waiting import wait_until

EAL_CALLER = (
    "int rte_eal_init(int, char **); int main(int n, char **w) { return rte_eal_init(n, w); }"
)
EAL_STAND_IN = (
    '#include <stdio.h>\nint rte_eal_init(int n, char **w) { return !puts("Cannot init memzone"); }'
)


@pytest.fixture(scope="session")
def testpmd():
    return need_program("dpdk-testpmd", "dpdk-dev")


def forwarding(testpmd, *ports):
    return [testpmd, *eal(*ports), "--", "--total-num-mbufs=4096", "--no-mlockall", "--no-flush-rx"]


def preloaded(build_prefix, argv, **variables):
    environment = os.environ | {"LD_PRELOAD": str(build_prefix / "lib/libpace-preload.so")}
    return subprocess.run(
        argv, env=environment | variables, input="", capture_output=True, text=True
    )


def thread_sleeps(pid):
    """The most times that a thread has given up its CPU. The first also waits for the disk."""
    counts = [0]
    for task in os.scandir(f"/proc/{pid}/task"):
        if task.name == str(pid):
            continue
        with open(f"{task.path}/status") as status:
            counts += [int(line.split()[1]) for line in status if line.startswith("voluntary")]
    return max(counts)


def test_exec_makes_testpmd_sleep_and_forward_from_both_its_ports(
    cli, build_prefix, testpmd, tmp_path
):
    frames = [[bytes([port, n]) * 30 for n in range(count)] for port, count in enumerate((5, 200))]
    sinks = [tmp_path / f"out{port}" for port in range(2)]
    ports = [
        f"net_pcap{port},rx_pcap={write_pcap(tmp_path / f'in{port}', frames[port])},tx_pcap={sink}"
        for port, sink in enumerate(sinks)
    ]
    report = tmp_path / "report.json"
    options = ["--latency-budget", "1ms", "--peak-rate", "10kpps", "--report", report]
    argv = cli.argv("exec", *options, "--", *forwarding(testpmd, *ports))
    with subprocess.Popen(argv, stdin=subprocess.PIPE) as process:
        wait_until(
            lambda: report.exists() and thread_sleeps(process.pid) > 300,
            "it has forwarded and slept",
        )

    assert process.returncode == 0
    assert [read_pcap(sink) for sink in sinks] == frames[::-1]
    said = json.loads(report.read_text())
    assert said["values"]["paced_threads"] == 1
    assert said["values"]["ring_limits_sleep"] == 0
    assert said["histograms"]["vacation"]["count"] > 100


def test_the_thread_that_flushes_testpmds_queues_is_not_counted(
    cli, build_prefix, testpmd, tmp_path
):
    report = tmp_path / "report.json"
    flushing = forwarding(testpmd, "net_ring0", "net_ring1")[:-1]
    argv = cli.argv("exec", "--peak-rate", "10kpps", "--report", report, "--", *flushing)
    with subprocess.Popen(argv, stdin=subprocess.PIPE) as process:
        wait_until(lambda: report.exists() and thread_sleeps(process.pid) > 300, "it has slept")
        process.terminate()
    assert json.loads(report.read_text())["values"]["paced_threads"] == 1


def test_a_thread_never_sleeps_while_one_of_its_queues_has_packets(build_prefix, testpmd, tmp_path):
    endless = f"net_pcap1,rx_pcap={write_pcap(tmp_path / 'in', [bytes(60)] * 64)},infinite_rx=1"
    silent = f"net_pcap0,rx_pcap={write_pcap(tmp_path / 'none', [])}"
    argv = ["sh", "-c", '(sleep 1.5) | "$@"', "sh", *forwarding(testpmd, silent, endless)]
    done = preloaded(build_prefix, argv, PACE_POLICY="metronome", PACE_REPORT=str(tmp_path / "r"))
    assert done.returncode == 0, done.stderr
    assert "no thread was paced" in done.stderr
    assert json.loads((tmp_path / "r").read_text())["values"]["paced_threads"] == 0


@pytest.mark.parametrize(
    ("policy", "link", "column"),
    [("interrupt", "vhost", "dut_paced_threads"), ("metronome", "memif", "dut_vacation_us")],
)
def test_dut_testpmd_takes_a_policy(quick, testpmd, tmp_path, policy, link, column):
    result = pollbench.run(
        "sweep", out=tmp_path / "r", dut="testpmd", policy=policy, link=link, **quick
    )
    trial = result.records[-1]
    assert trial.values["received"] == trial.values["sent"] > 0
    assert trial.values[column] > 0
    assert result.details(trial.index).histograms["vacation"].count > 0


def test_a_command_that_drops_the_library_is_not_passed_off_as_paced(quick, testpmd, tmp_path):
    command = "env -u LD_PRELOAD dpdk-testpmd {eal} -- --total-num-mbufs=8192 --no-mlockall"
    with pytest.raises(pollbench.InputError, match="did not load pace"):
        pollbench.run(
            "sweep",
            out=tmp_path / "r",
            dut="command",
            dut_command=command,
            policy="auto",
            link="memif",
            **quick,
        )


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"PACE_POLICY": "nap"}, "one of: busy, metronome"),
        ({"PACE_LATENCY_BUDGET": "1ms"}, "--latency-budget is unknown"),
        ({"PACE_POLICY": "interrupt"}, "port 0 has none"),
        ({"PACE_POLICY": "dpdk-pmgmt"}, "cannot be given to another program"),
        ({"PACE_REPORT": "/"}, "cannot write /"),
    ],
)
def test_the_library_refuses_what_it_cannot_follow(build_prefix, testpmd, variables, words):
    done = preloaded(build_prefix, forwarding(testpmd, "net_null0"), **variables)
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr


def test_another_abi_is_named(build_prefix, compile_c, tmp_path):
    library = compile_c("librte_eal.so.99", EAL_STAND_IN, "-shared -fPIC")
    done = preloaded(build_prefix, [compile_c("program", EAL_CALLER, library)])
    assert done.returncode == 2
    assert f"another DPDK ABI ({library})" in done.stderr


def test_static_dpdk_that_hides_its_symbols_is_refused(build_prefix, compile_c):
    done = preloaded(build_prefix, [compile_c("program", f"{EAL_STAND_IN}\n{EAL_CALLER}", "-s")])
    assert (done.returncode, done.stdout) == (2, "")
    assert "has DPDK linked in statically and hides its symbols" in done.stderr


def test_static_dpdk_of_another_abi_is_named(build_prefix, compile_c):
    version = "int rte_version_year(void) { return 99; } int rte_version_month(void) { return 3; }"
    source = f"{EAL_STAND_IN}\n{EAL_CALLER}\n{version}"
    done = preloaded(build_prefix, [compile_c("program", source, "-s -Wl,--export-dynamic")])
    assert (done.returncode, done.stdout) == (2, "")
    assert "another DPDK ABI (99.03)" in done.stderr


def test_exec_refuses_a_static_program(cli, build_prefix, compile_c):
    program = compile_c("program", "int main(void) { return 0; }", "-static")
    assert "is statically linked" in cli("exec", "--", program, status=2).stderr


def test_exec_passes_on_arguments_settings_and_status(cli, build_prefix):
    script = 'echo "$1 $PACE_POLICY $PACE_VACATION_NS"; exit 7'
    words = [
        "--policy",
        "metronome",
        "--set",
        "vacation=50us",
        "--",
        "sh",
        "-c",
        script,
        "sh",
        "--help",
    ]
    assert cli("exec", *words, status=7).stdout == "--help metronome 50000\n"


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--policy", "metronom", "--", "true"], "metronome"),
        (["--latency-budget", "300", "--", "true"], "latency_budget"),
        (["--policy", "busy", "--latency-budget", "1ms", "--", "true"], "does not apply"),
        (["--policy", "dpdk-pmgmt", "--", "true"], "cannot be given to another program"),
        (["--", "no-such-program"], "there is no program"),
    ],
)
def test_exec_refuses_bad_input(cli, words, said):
    assert said in cli("exec", *words, status=2).stderr

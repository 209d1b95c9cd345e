"""The installed library, through its example."""

import json
import os
import signal
import subprocess
from pathlib import Path

from tests.needs import need_program
from tests.program import eal, read_pcap, write_pcap
from tests.waiting import wait_until

EXAMPLE = Path(__file__).parents[2] / "dataplane/pace/example/reflect.c"


def test_the_example_builds_against_the_installation_and_forwards(
    build_prefix, compile_c, tmp_path
):
    assert len(EXAMPLE.read_text().splitlines()) < 80
    query = [need_program("pkg-config", "pkg-config"), "--cflags", "--libs", "pace"]
    found = os.environ | {"PKG_CONFIG_PATH": str(build_prefix / "lib/pkgconfig")}
    flags = subprocess.check_output(query, env=found, text=True)
    program = compile_c(
        "reflect", EXAMPLE, "-Wall -Wextra -Werror", flags, f"-Wl,-rpath,{build_prefix}/lib"
    )

    frames = [b"\2to..." + b"\2from." + n.to_bytes(48, "big") for n in range(100)]
    source, sink = write_pcap(tmp_path / "in.pcap", frames), tmp_path / "out.pcap"
    port = f"net_pcap0,rx_pcap={source},tx_pcap={sink}"
    argv = [program, *eal(port, workers=2), "--log-level=1", "--", "--policy=metronome"]
    with subprocess.Popen([*argv, "--tx-batch=64"], stdout=subprocess.PIPE, text=True) as process:
        try:
            wait_until(
                lambda: sink.exists() and sink.stat().st_size == source.stat().st_size,
                "it has forwarded and slept",
            )
        finally:
            process.send_signal(signal.SIGINT)
        counters = json.loads(process.stdout.read().splitlines()[-1])

    assert process.returncode == 0
    assert read_pcap(sink) == [frame[6:12] + frame[:6] + frame[12:] for frame in frames]
    assert counters["values"]["tx_packets"] == len(frames)
    assert counters["values"]["vacation_us"] >= 10

"""Runs the libFuzzer targets briefly. FUZZ_RUNS makes it longer."""

import os
import random
import subprocess
from pathlib import Path

import pytest
from scapy.layers.inet import TCP
from scapy.layers.inet6 import IPv6ExtHdrFragment, IPv6ExtHdrHopByHop

from tests.needs import need, need_program
from tests.nf import router_cases
from tests.nf.frames import STAMP, frame, ip
from tests.nf.tunnels import SUITES, Tunnel

SOURCE = Path(__file__).resolve().parents[2] / "dataplane"
RUNS = int(os.environ.get("FUZZ_RUNS", "30000"))
CHAINS = 10


def packet_seeds():
    repeated = frame(payload=STAMP + random.Random(1).randbytes(200))
    encoded = bytes.fromhex("d3d0c0de 00000000 00000000 00000001 0000 0020 0002") + b"ab"
    bursts = [
        router_cases.well_formed()[:6] * 3,
        [data for _, data in router_cases.malformed()][:16],
        [frame(ip(id=number)) for number in range(17)],
        [frame(ip(6) / IPv6ExtHdrHopByHop() / IPv6ExtHdrFragment(), TCP())],
        [repeated, repeated, frame(payload=STAMP + encoded)],
        [Tunnel.generated("aes-cbc-sha1", n).wrap(frame(ip(4 + 2 * n)), 1) for n in (0, 1)],
    ]
    for burst in bursts:
        packed = b"".join(b"\x80" + len(data).to_bytes(2, "big") + data for data in burst)
        yield from (bytes([chain]) + packed for chain in range(CHAINS))


def table_seeds():
    files = [
        "\ufeff0.0.0.0/0 0\r\n10.1.2.0/23 1 02:00:00:00:00:01 # a\n10.1.2.3 0\n2001:db8::/127 1",
        "udp 10.0.0.1 1 10.0.0.2 2 0\n58 ::1 0 ::2 0x0 1",
        "deny tcp 10.0.0.0/8 any any 20-23\nallow any any any 2001:db8::/32 any",
        "\n".join(Tunnel(suite, 4, 300 + i, i).line() for i, suite in enumerate(SUITES)),
    ]
    return [bytes([kind]) + text.encode() for kind, text in enumerate(files)]


def run(*argv, **environment):
    done = subprocess.run(argv, capture_output=True, env=os.environ | environment)
    output = (done.stdout + done.stderr).decode(errors="replace")
    assert done.returncode == 0, output[-6000:]
    return output


@pytest.fixture(scope="module")
def fuzzers(tmp_path_factory):
    clang, meson = need_program("clang", "clang"), need_program("meson", "meson")
    runtime = Path(run(clang, "--print-runtime-dir").strip())
    need(any(runtime.glob("*fuzzer*")), "libFuzzer is missing (apt-get install libclang-rt-dev)")
    build = tmp_path_factory.mktemp("fuzz")
    run(meson, "setup", build, SOURCE, "-Doptimization=1", "-Ddebug=true", CC=clang)
    run("ninja", "-C", build, "nf/fuzz/fuzz-packets", "nf/fuzz/fuzz-tables")
    return build / "nf/fuzz"


@pytest.mark.parametrize(("target", "seeds"), [("packets", packet_seeds), ("tables", table_seeds)])
def test_fuzzing_finds_nothing(fuzzers, tmp_path, target, seeds):
    for number, seed in enumerate(seeds()):
        (tmp_path / f"seed-{number}").write_bytes(seed)
    limits = [f"-runs={RUNS}", "-timeout=60", f"-artifact_prefix={tmp_path}/"]
    # DPDK's libraries keep memory that they never free.
    output = run(fuzzers / f"fuzz-{target}", *limits, tmp_path, ASAN_OPTIONS="detect_leaks=0")
    assert "\tNEW " in output, "the fuzzer reached no code beyond its seeds"

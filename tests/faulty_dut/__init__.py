"""A DPDK forwarder with known faults; faulty_dut.c lists them."""

import shlex
import subprocess
from pathlib import Path

import pytest

from tests.needs import need, need_program


def build_faulty_dut(folder):
    pkg_config = need_program("pkg-config", "pkg-config")
    flags = subprocess.run(
        [pkg_config, "--cflags", "--libs", "libdpdk"], capture_output=True, text=True, check=False
    )
    need(flags.returncode == 0, "DPDK is not installed (apt-get install libdpdk-dev)")
    program = folder / "faulty-dut"
    source = Path(__file__).with_name("faulty_dut.c")
    compiler = [need_program("cc", "gcc"), "-O2", "-Wall", "-Wextra"]
    subprocess.run([*compiler, source, "-o", program, *shlex.split(flags.stdout)], check=True)
    return program


@pytest.fixture(scope="session")
def faulty_dut(tmp_path_factory):
    """The built program, to run as f"{faulty_dut} {{eal}} -- --drop-every=100"."""
    return build_faulty_dut(tmp_path_factory.mktemp("faulty_dut"))

"""pollbench-coretime against a process's own CPU clock."""

import os
import subprocess
import sys

import pytest
from tests.program import Program

SPIN_S = 0.2
# The meter sees whose a task is when it is switched in, so the spinner sleeps first.
SPINNER = f"""import time
time.sleep(0.01)
until_s = time.process_time() + {SPIN_S}
while time.process_time() < until_s: pass"""


@pytest.mark.parametrize("belongs_to_the_dut", [True, False])
def test_only_the_duts_own_programs_count(build_prefix, kernel_lab, belongs_to_the_dut):
    cpu = max(os.sched_getaffinity(0))
    with Program("unshare", None, "--uts", build_prefix / "bin/pollbench-coretime") as meter:
        launcher = ["nsenter", f"--uts=/proc/{meter.process.pid}/ns/uts"] * belongs_to_the_dut
        meter.request("mark")
        spin = [*launcher, sys.executable, "-S", "-c", SPINNER]
        subprocess.run(["taskset", "-c", str(cpu), *spin], check=True)
        values = meter.request("counters")["values"]
    busy_s = values[f"busy_{cpu}"] * values["elapsed_s"]
    assert busy_s >= 0.95 * SPIN_S if belongs_to_the_dut else busy_s < 0.75 * SPIN_S
    assert values[f"softirq_{cpu}"] <= values[f"busy_{cpu}"] <= 1.001

"""Exit status 1 is a verdict, whatever else goes wrong."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from tests.analysis.made_up import grid, plausible, write_run
from tests.needs import need

STORED = Path(__file__).parents[1] / "stored/format-2"


@pytest.mark.parametrize("words", [("compare", STORED, STORED), ("export", STORED), ("list",)])
def test_a_closed_pipe_changes_nothing_and_a_full_disk_is_named(cli, words):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as closed, open("/dev/full", "w") as full:
        left, refused = (
            subprocess.run(cli.argv(*words), stdout=out, stderr=subprocess.PIPE, text=True)
            for out in (closed, full)
        )
    assert left.returncode == 0 and "rror" not in left.stderr
    assert refused.returncode == 2 and "Traceback" not in refused.stderr
    assert "cannot write to standard output: No space left" in refused.stderr


@pytest.mark.parametrize("fault", ["1 / 0", "sys.exit(1)", "sys.exit('no')", "input()"])
def test_no_unforeseen_error_gives_1(fault):
    script = f"""
import sys
from pollbench.cli import main
main.app.command("fail")(lambda: {fault})
main.main()
"""
    argv = [sys.executable, "-c", script, "fail"]
    done = subprocess.run(argv, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 3
    assert "error: unforeseen" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize("key", ["link=veth", "dut=xdp", "dut=socket", "dut=linux", "nice=-5"])
def test_what_needs_root_says_so_without_sudo(cli, quick, build_prefix, key):
    need(os.getuid() == 0, "only root can run as a user who is not root")
    # The user may read anything, since the checkout may lie in root's home.
    as_nobody = [shutil.which("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups"]
    as_nobody += ["--inh-caps=+dac_override", "--ambient-caps=+dac_override"]
    with tempfile.TemporaryDirectory() as home:
        os.chown(home, 65534, 65534)
        env = os.environ | {"PATH": home, "HOME": home, "POLLBENCH_BUILD": str(build_prefix)}
        argv = cli.argv("run", "sweep", "--out", f"{home}/out", "--set", key, **quick)
        done = subprocess.run([*as_nobody, *argv], capture_output=True, text=True, env=env)
    assert done.returncode == 3, done.stderr
    assert re.search("(needs|takes) root", done.stderr) and "unforeseen" not in done.stderr


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("rate=1e30pps", "far too large"),
        ("duration=1e400s", "far too large"),
        ("drain=1e-400s", "far too small"),
    ],
)
def test_a_wild_exponent_is_refused_for_its_size(cli, setting, cause):
    assert cause in cli("run", "sweep", "--dry-run", "--set", setting, status=2).stderr


def test_a_label_is_drawn_in_a_font_that_has_it_or_the_font_is_named(cli, tmp_path):
    fonts = subprocess.run(["fc-list", ":lang=th"], capture_output=True, text=True).stdout
    need(fonts, "no Thai font is installed (apt-get install fonts-tlwg-loma-otf)")
    # The second is Khitan, which hardly any font has.
    points = grid(policy=["busy"], rate=["10kpps"], dut_label=["ไทย", "\U00018b00"])
    result = write_run(tmp_path, points, plausible)
    said = cli("report", result.folder).stderr
    assert said.count("No installed font has \U00018b00, so") == 1 and "fonts-noto-core" in said

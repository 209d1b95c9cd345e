"""Parts from one file each, outside the tree, as `pollbench new` writes them."""

import hashlib
import json
import subprocess
from pathlib import Path

import pytest

import pollbench
from pollbench.analysis.declarations import built_in


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def swept(cli, quick):
    def swept(*words, **keys):
        cli("run", *(words or ["sweep"]), "--out", "out", **quick | keys)
        return [row for row in cli.export("out") if row["valid"]]

    return swept


def edit(path, old, new):
    assert old in Path(path).read_text()
    Path(path).write_text(Path(path).read_text().replace(old, new))


@pytest.mark.parametrize("dut", ["dataplane", "testpmd"])
def test_a_policy(cli, swept, dut):
    cli("new", "policy", "nap")
    rows = swept(dut=dut, policy="busy,./nap.c", nap_time="1ms,5ms")
    by_time = {row["nap_time_us"]: row for row in rows}
    assert by_time.keys() == {None, 1000, 5000}
    assert by_time[None]["dut_nap_sleeps"] is None
    for time_us in (1000, 5000):
        row = by_time[time_us]
        assert 0 < row["dut_nap_sleeps"] <= row["dut_elapsed_s"] * 1e6 / time_us + 10
        assert row["received"] > 0
    source = Path("nap.c").read_bytes()
    manifest = pollbench.Result("out").manifest
    assert manifest.hashes["./nap.c"] == hashlib.sha256(source).hexdigest()
    assert [path.read_bytes() for path in Path("out/sources").iterdir()] == [source]
    edit("nap.c", "how long", "for how long")
    keys = {"dut": dut, "policy": "busy,./nap.c", "nap_time": "1ms,5ms"}
    keys |= {"rate": "20kpps", "duration": "200ms", "warmup": "20ms", "repeats": 1, "retries": 10}
    assert "nap.c" in cli("run", "sweep", "--out", "out", "--resume", status=2, **keys).stderr


def test_a_policy_under_versus_and_tune(cli, quick):
    cli("new", "policy", "nap")
    arms = ("--base", "nap_time=2ms", "--new", "nap_time=100us", "--within", "10s")
    limits = [f"--threshold={name}=off" for name in ("latency_p50_us", "latency_p99_us")]
    limits += ["--threshold=dut_nap_sleeps=50%", "--threshold=cpu_cores=off"]
    keys = quick | {"policy": "./nap.c"}
    # On a busy machine too few trials may be left for a verdict.
    done = cli("versus", *arms, *limits, "--out", "versus", status=(0, 1), **keys | {"repeats": 3})
    row = next(row for row in cli.export("versus", "results") if row["metric"] == "dut_nap_sleeps")
    assert row["ratio"] > 2
    assert row["verdict"] == ("regressed" if done.returncode else "inconclusive")
    cli("tune", "--latency", "2ms", "--out", "tune", status=(0, 1), search_steps=2, **keys)
    assert {row["nap_time"] for row in cli.export("tune")} - {None, "50us"}


def test_a_function_in_a_chain(cli, swept):
    cli("new", "function", "mine")
    rows = swept(nf="l3+./mine.c", size=128, mine_from_bytes="128,129")
    counted = {row["mine_from_bytes"]: row["dut_mine_frames"] for row in rows}
    assert counted[128] > 1000 and counted[129] == 0


def test_a_dut(cli, swept):
    cli("new", "dut", "mine")
    (written,) = Path().glob("mine.*")
    rows = swept(dut=f"./{written}", mine_burst="8,16")
    assert {row["mine_burst"] for row in rows if row["received"] and row["cpu_cores"]} == {8, 16}
    assert "--burst=16" in Path("out/logs/dut.log").read_text()


def test_a_generator(cli, swept):
    cli("new", "generator", "mine")
    (row,) = swept(generator="./mine.py", mine_flows=7, nf="monitor")
    assert row["gen_mine_flows"] == 7 and row["received"] > 0


def test_a_probe_and_a_scenario(cli, swept):
    cli("new", "probe", "switches")
    cli("new", "scenario", "cost")
    (row,) = swept("./cost.py", probe="./switches.py", policy="metronome")
    assert row["switches_switches_per_s"] > 0
    assert row["cycles_per_frame"] == pytest.approx(2e9 * row["cpu_cores"] / row["rx_pps"])
    assert Path("out/figures/cost.pdf").exists()


def test_a_compile_error_is_shown_as_the_compiler_gave_it(cli, quick):
    cli("new", "policy", "nap")
    edit("nap.c", "(void)site;", "no_such_name;")
    line = Path("nap.c").read_text().partition("no_such_name")[0].count("\n") + 1
    said = cli("run", "sweep", policy="./nap.c", status=2, **quick).stderr
    assert f"./nap.c:{line}:" in said and "no_such_name" in said


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"default": 50e3,', '"default": 50e3', r"nap\.c:\d+: the declaration is not JSON"),
        ('"default": 50e3', '"default": 5', "nap_time: .* is out of range"),
        ('"unit": "ns"', '"unit": "us"', "cannot have the unit 'us'"),
        ('["sleeps"]', '["sleep"]', "no trait 'sleep'.*\n.*'sleeps'"),
        ("nap_time", "duration", "duration, which is already a key"),
        ('"policy":', '"function":', '0 PB_DECLARATIONs with a "policy"'),
    ],
)
def test_a_mistake_in_a_declaration(cli, old, new, message):
    cli("new", "policy", "nap")
    edit("nap.c", old, new)
    with pytest.raises(pollbench.InputError, match=message):
        pollbench.run("sweep", policy="./nap.c")


def test_a_mistake_in_a_python_part_names_its_line(cli, quick):
    cli("new", "probe", "mine")
    edit("mine.py", "self.first = self.sample()", "self.first = 1 / 0")
    line = Path("mine.py").read_text().partition("1 / 0")[0].count("\n") + 1
    said = cli("run", "sweep", probe="./mine.py", status=2, **quick).stderr
    assert f"mine.py, line {line}: ZeroDivisionError" in said


def test_new_overwrites_nothing(cli):
    Path("nap.c").write_text("mine")
    assert "File exists" in cli("new", "policy", "nap", status=2).stderr
    assert Path("nap.c").read_text() == "mine"


def test_the_program_describes_itself_as_its_source_does(build_prefix):
    told = subprocess.check_output([build_prefix / "bin/pollbench-forwarder", "--describe"])
    declared = list(map(json.loads, told.splitlines()))
    for role in ("policy", "function"):
        assert {each[role]: each for each in declared if role in each} == built_in(role)


def test_a_trial_has_the_columns_that_apply_with_numbers_beside_text(cli, swept):
    swept(policy="busy,metronome", vacation="1ms,200us", size="64,imix", duration="50ms")
    result = pollbench.Result("out")
    frame = result.valid_trials
    assert sorted(set(frame["vacation_us"].dropna())) == [200, 1000]
    assert set(frame["size_bytes"].dropna()) == {64}
    assert "ipsec_cipher" not in frame and "ipsec_cipher" not in cli.export("out")[0]
    assert frame["ipsec_cipher"].isna().all() and result.rows("trials")[0]["ipsec_cipher"] is None
    assert "ipsec_cipher" in cli("export", "out", "--all").stdout

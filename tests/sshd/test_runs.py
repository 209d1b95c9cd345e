"""Whole runs with both roles behind SSH."""

import subprocess
import time

from tests.sshd.server import free_port, make_key


def await_trials(run, folder, count):
    journal = folder / "trials.jsonl"
    while not journal.exists() or journal.read_text().count("\n") < count:
        assert run.poll() is None, run.stderr.read()
        time.sleep(0.01)


def test_a_cut_connection_keeps_finished_trials_and_resumes(cli, quick, ssh_lab, relay, tmp_path):
    out = tmp_path / "out"
    words, settings = ["run", "sweep", "--lab", ssh_lab, "--out", out], quick | {"repeats": 6}
    with subprocess.Popen(cli.argv(*words, **settings), stderr=subprocess.PIPE, text=True) as run:
        await_trials(run, out, 2)
        relay.cut()
        message = run.stderr.read()
    assert run.returncode == 3
    assert "near-" in message and "--resume" in message and "Traceback" not in message
    kept = cli.export(out)
    assert len(kept) >= 2 and sum(trial["valid"] for trial in kept) < 6

    cli(*words, "--resume", "--wait", "30s", **settings)
    trials = cli.export(out)
    assert trials[: len(kept)] == kept
    valid = [trial for trial in trials if trial["valid"]]
    assert sorted(trial["repeat"] for trial in valid) == list(range(6))
    assert all(trial["received"] > 0 and trial["cpu_cores"] > 0 for trial in valid)


def test_an_unreachable_host_and_a_wrong_key_exit_3(cli, quick, sshd, tmp_path):
    make_key(tmp_path / "wrong")
    down = sshd.write_inventory(tmp_path / "down.yml", ansible_port=free_port())
    message = cli(
        "run", "sweep", "--lab", down, "--out", tmp_path / "out", status=3, **quick
    ).stderr
    assert "near-dut: cannot reach" in message
    wrong = sshd.write_inventory(
        tmp_path / "wrong.yml", ansible_ssh_private_key_file=str(tmp_path / "wrong")
    )
    assert "near-dut: no key or password" in cli("provision", "--lab", wrong, status=3).stderr

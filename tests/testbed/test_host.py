"""The agent: programs, the journal of changes, the lock and the lease."""

import os
import signal
from pathlib import Path

import pytest
from tests.waiting import descendants, is_running, wait_until

from pollbench.analysis.errors import LabError
from pollbench.testbed.agent import journal, lock, server
from pollbench.testbed.hosts.connection import Connection, ConnectionLostError
from pollbench.testbed.hosts.process import Command, TrialError
from pollbench.testbed.hosts.rig import open_rig
from pollbench.testbed.hosts.transport import LocalTransport
from pollbench.testbed.lab import local_lab

pytestmark = pytest.mark.usefixtures("quick")


@pytest.fixture
def setting(tmp_path):
    path = tmp_path / "governor"
    path.write_text("original")
    return path


def test_arguments_reach_a_program_untouched_by_any_shell():
    words = "a b; $(echo c) `d` 'e' *"
    with open_rig(local_lab()) as rig, rig.dut.start("echo", Command(["echo", words])) as process:
        assert process.read_line(30) == words + "\n"


def test_a_death_is_reported_with_the_tail_of_the_log():
    command = Command(["sh", "-c", "echo out of luck >&2; exit 7"])
    with (
        open_rig(local_lab()) as rig,
        rig.dut.start("DUT", command) as process,
        pytest.raises(TrialError, match="status 7; its log ends:\nout of luck"),
    ):
        process.expect("ready", 30)


def test_a_programs_children_end_with_it():
    with open_rig(local_lab()) as rig:
        with rig.dut.start("DUT", Command(["sh", "-c", "sleep 600 & read x"])) as process:
            children = wait_until(lambda: descendants(process.pid), "it has a child")
        wait_until(lambda: not any(map(is_running, children)), "the child has ended")


def test_changes_are_undone_in_reverse(setting):
    with open_rig(local_lab()) as rig:
        rig.dut.call(journal.write_setting, str(setting), "first")
        with rig.dut.changes():
            rig.dut.call(journal.write_setting, str(setting), "second")
            rig.dut.call(journal.write_setting, str(setting), "third")
        assert setting.read_text() == "first"
        scratch = Path(rig.dut.scratch)
    assert setting.read_text() == "original"
    assert not scratch.exists()


def test_restore_finishes_the_work_of_a_killed_agent(setting, cli):
    with open_rig(local_lab()) as rig:
        rig.dut.call(journal.write_setting, str(setting), "changed")
        sleeper = rig.dut.start("DUT", Command(["sleep", "600"]))
        os.kill(rig.dut.call(server.whoami)["pid"], signal.SIGKILL)
        with pytest.raises(ConnectionLostError):
            sleeper.wait(30)
    wait_until(lambda: not is_running(sleeper.pid), "its program has ended")
    assert setting.read_text() == "changed"
    assert f"{setting} back to original" in cli("restore").stdout
    assert setting.read_text() == "original"
    assert "Nothing" in cli("restore").stdout


def test_a_second_run_is_told_who_holds_the_host(cli, tmp_path):
    with open_rig(local_lab()):
        refused = cli("run", "sweep", "--out", tmp_path / "second", status=3)
    assert f"pid {os.getpid()}" in refused.stderr
    assert not (tmp_path / "second").exists()


def test_a_silent_controller_loses_its_lock_and_its_changes(setting, monkeypatch):
    monkeypatch.setattr(Connection, "_renew", lambda *_: None)
    silent = Connection("here", LocalTransport(), root=False, lease_s=2)
    assert silent.call(lock.acquire, "the silent one", "token") is None
    silent.call(journal.write_setting, str(setting), "changed")
    with open_rig(local_lab(), wait_s=60):
        assert setting.read_text() == "original"
    with pytest.raises(LabError, match="lost"):
        silent.call(server.whoami)
    silent.close()

"""A result folder on a small tmpfs, in a mount namespace of the test's own."""

import os
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

import pollbench
from pollbench.analysis.report import write_report
from pollbench.analysis.result import read_journal
from pollbench.analysis.store.records import Readings
from pollbench.analysis.store.writer import ResultWriter
from pollbench.testbed.agent import files
from pollbench.testbed.hosts.rig import open_rig
from pollbench.testbed.lab import local_lab
from tests.faults import leftovers
from tests.needs import need, need_program, need_root
from tests.scripted import Scripted

PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")


@pytest.fixture
def disk(tmp_path):
    need_root("mount a small disk")
    script = 'mount -t tmpfs -o size=4m small "$0" && echo mounted && exec cat'
    argv = [need_program("unshare", "util-linux"), "--mount", "sh", "-c", script, tmp_path]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        need(holder.stdout.readline(), "no mount namespace can be made here")
        yield Path(f"/proc/{holder.pid}/root{tmp_path}")


def fill(disk, spare_pages=0):
    with (disk / "filler").open("ab") as file:
        file.write(bytes(shutil.disk_usage(disk).free - spare_pages * PAGE_BYTES))


@pytest.mark.parametrize(
    ("full_at", "spare_pages"),
    [(0, 0), (3, 0), (3, 1), (8, 2)],
    ids=["manifest", "details", "journal", "near the end"],
)
def test_a_full_disk_keeps_what_was_finished_and_resumes(quick, disk, full_at, spare_pages):
    before, out = leftovers.files(), disk / "out"
    settings = {"rate": [f"{n}kpps" for n in range(1, 9)], "repeats": 1}
    first = Scripted(lambda call, _: fill(disk, spare_pages) if call == full_at else None)
    if not full_at:
        fill(disk)
    with pytest.raises(pollbench.LabError, match=r"(?s)No space left.*--resume"):
        pollbench.run(first, out=out, **settings)
    assert leftovers.files() <= before
    assert not list(out.rglob("*.partial"))
    kept = read_journal(out).trials
    assert len(kept) >= len(first.calls) - 1

    (disk / "filler").unlink()
    second = Scripted()
    result = pollbench.run(second, out=out, resume=True, **settings)
    assert result.records[: len(kept)] == kept
    assert len(second.calls) == 8 - len(kept)
    assert sorted(result.trials["rate"]) == settings["rate"]
    assert not result.warnings


def test_a_line_that_did_not_fit_does_not_damage_the_next(disk):
    def append(writer, text):
        writer.append("key", 0, 0, "", {}, Readings({"text": text}))

    with closing(ResultWriter(disk / "out")) as writer:
        append(writer, "first")
        fill(disk, spare_pages=1)
        with pytest.raises(pollbench.LabError, match="No space left"):
            append(writer, "x" * 2 * PAGE_BYTES)
        (disk / "filler").unlink()
        append(writer, "second")
    assert [t.values["text"] for t in read_journal(disk / "out").trials] == ["first", "second"]


def test_a_report_that_does_not_fit_says_so(quick, disk):
    result = pollbench.run(Scripted(), out=disk / "out", repeats=2)
    fill(disk)
    with pytest.raises(pollbench.InputError, match=r"(?s)No space left.*trials are untouched"):
        write_report([result])
    assert pollbench.Result(disk / "out").records == result.records


def test_a_hosts_full_disk_is_named_with_its_fix(quick, disk):
    fill(disk)
    message = r"(?s)localhost: .*No space left.*Make room"
    with open_rig(local_lab()) as rig, pytest.raises(pollbench.LabError, match=message):
        rig.dut.call(files.append_base64, str(disk / "upload"), "AAAA")

"""What a run may leave on this machine."""

import glob
import os
from contextlib import suppress
from pathlib import Path

from tests.waiting import is_running

# Inherited by all that a run starts, which can thus be found after its parent has gone.
MARK = "POLLBENCH_TEST_MARK"
# A namespace lasts only while a process or a file in /run/netns holds it.
_PLACES = (
    "/tmp/pollbench.lock",
    f"/tmp/pollbench-{os.geteuid()}/*",
    "/run/pollbench/*",
    "/run/netns/*",
    "/run/dpdk/*/*",
    "/sys/class/net/*",
    "/sys/fs/bpf/*",
    "/dev/hugepages/*",
)


def files():
    return {path for place in _PLACES for path in glob.glob(place)}


def processes(mark):
    """The words of each living process with this mark, by its id."""
    found, entry = {}, f"{MARK}={mark}".encode()
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if entry in (folder / "environ").read_bytes().split(b"\0") and is_running(folder.name):
                found[int(folder.name)] = (folder / "cmdline").read_text().split("\0")
    return found

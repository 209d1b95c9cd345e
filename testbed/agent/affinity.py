"""Which CPUs a running program may use."""

from __future__ import annotations

import glob
import os
from contextlib import suppress

from pollbench.testbed.agent import cputime


def unpin(group_id: int) -> None:
    """Let every thread of a program and its children run on any CPU."""
    everywhere = range(os.sysconf("SC_NPROCESSORS_CONF"))
    for pid in cputime.group_members(group_id):
        for thread in glob.glob(f"/proc/{pid}/task/*"):
            with suppress(OSError):
                os.sched_setaffinity(int(os.path.basename(thread)), everywhere)

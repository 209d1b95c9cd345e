import time
from pathlib import Path


def wait_until(condition, what, deadline_s=60):
    """Poll until `condition()` is true, and return its value."""
    until_s = time.monotonic() + deadline_s
    while not (value := condition()):
        assert time.monotonic() < until_s, f"gave up waiting until {what}"
        time.sleep(0.02)
    return value


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def descendants(pid):
    """The command line of every process below `pid`, by its id."""
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            parent = int(stat.read_text().rpartition(")")[2].split()[1])
            line = stat.with_name("cmdline").read_bytes().replace(b"\0", b" ").decode()
        except (OSError, IndexError):
            continue
        parents[int(stat.parent.name)] = parent, line
    found, frontier = {}, {pid}
    while frontier := {child for child, (parent, _) in parents.items() if parent in frontier}:
        found |= {child: parents[child][1] for child in frontier}
    return found

"""Reserves hugepages on each NUMA node. A larger reservation that is already there is kept."""

from __future__ import annotations

from pathlib import Path

from ansible.module_utils.pollbench import STATE, Originals, Refusal, Task, read, run_module

NODES = Path("/sys/devices/system/node")
MOUNT = Path("/dev/hugepages-pollbench")


def nodes_with_memory() -> dict[str, Path]:
    found = {pools.parent.name[4:]: pools for pools in NODES.glob("node[0-9]*/hugepages")}
    return found or {"0": Path("/sys/kernel/mm/hugepages")}


def wanted_mb(requests: list[dict[str, int]], nodes: list[str]) -> dict[str, int]:
    """The sum over the roles that share this machine."""
    unknown = {node for request in requests for node in request} - {"all", *nodes}
    if unknown:
        raise Refusal(
            f"pollbench_hugepages_mb names NUMA node {min(unknown)}, "
            f"but the host has memory on {', '.join(sorted(nodes))} only."
        )
    return {
        node: sum(request.get(node, request.get("all", 0)) for request in requests)
        for node in nodes
    }


def grow(counter: Path, pages: int, originals: Originals) -> None:
    before = read(counter)
    originals.keep(str(counter), before)
    counter.write_text(str(pages))
    if int(read(counter)) < pages:
        Path("/proc/sys/vm/compact_memory").write_text("1")
        counter.write_text(str(pages))
    got = int(read(counter))
    if got < pages:
        counter.write_text(before)  # a failed attempt has taken all free memory
        raise Refusal(
            f"only {got} of {pages} pages could be reserved in {counter.parent}. "
            "Lower pollbench_hugepages_mb, or provision right after a reboot."
        )


def mount(task: Task, size_kb: int) -> None:
    """MoonGen and Pktgen find their pages through a mount."""
    option = f"pagesize={size_kb // 1024}M"
    mounts = (line.split() for line in read("/proc/mounts").splitlines())
    if any(kind == "hugetlbfs" and option in options for _, _, kind, options, *_ in mounts):
        return
    if task.change(f"mount hugetlbfs on {MOUNT}"):
        MOUNT.mkdir(exist_ok=True)
        task.run("mount", "-t", "hugetlbfs", "-o", option, "hugetlbfs", str(MOUNT))


def reserve(task: Task, originals: Originals) -> None:
    size_kb = task.params["size_kb"]
    nodes = nodes_with_memory()
    for node, megabytes in wanted_mb(task.params["requests"], list(nodes)).items():
        counter = nodes[node] / f"hugepages-{size_kb}kB/nr_hugepages"
        if not counter.exists():
            sizes = ", ".join(pool.name[10:-2] for pool in nodes[node].glob("hugepages-*"))
            raise Refusal(f"pollbench_hugepage_size_kb is {size_kb}, but the host has {sizes}.")
        pages = -(-megabytes * 1024 // size_kb)
        what = f"reserve {pages} hugepages of {size_kb} kB on node {node}"
        if int(read(counter)) < pages and task.change(what):
            grow(counter, pages, originals)
    mount(task, size_kb)


def release(task: Task, originals: Originals) -> None:
    if MOUNT.is_mount() and task.change(f"unmount {MOUNT}"):
        task.run("umount", str(MOUNT))
        MOUNT.rmdir()
    for counter, pages in list(originals.values.items()):
        if task.change(f"set {counter} back to {pages}"):
            Path(counter).write_text(pages)
            if int(read(counter)) > int(pages):
                raise Refusal("hugepages are still in use. End the programs that hold them.")
            originals.forget(counter)


def apply(task: Task) -> None:
    (reserve if task.params["state"] == "present" else release)(task, Originals("hugepages"))


if __name__ == "__main__":
    run_module(
        {
            **STATE,
            "requests": {"type": "list", "elements": "dict", "default": []},
            "size_kb": {"type": "int", "default": 2048},
        },
        apply,
    )

"""Installs Open vSwitch and DPDK's examples from the distribution's packages.

The packages are unpacked into a folder and never installed, so none can start or enable a service.
"""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path

from ansible.module_utils.pollbench import Refusal, Task, read, run_module

EXAMPLES = ("l2fwd", "l3fwd", "l3fwd-power")
WRAP = "-Wl,--wrap=rte_eth_dev_configure,--wrap=rte_eth_rx_queue_setup"


def unpack(task: Task, work: Path, *packages: str) -> Path:
    if task.params["family"] != "debian":
        raise Refusal(
            f"{packages[0]} can be fetched on Debian and Ubuntu only. Install Open vSwitch "
            "yourself, and run another build of an example through a recipe."
        )
    fetch = ("sh", "-c", 'cd "$0" && apt-get download "$@"', str(work), *packages)
    task.run(*fetch, fix="Run apt-get update, and check the host's package sources.")
    for archive in work.glob("*.deb"):
        task.run("dpkg-deb", "--extract", str(archive), str(work / "root"))
    return work / "root"


def build_ovs(task: Task, work: Path, _: list[str]) -> Path:
    return unpack(task, work, "openvswitch-switch", "openvswitch-switch-dpdk")


def build_examples(task: Task, work: Path, names: list[str]) -> Path:
    sources = unpack(task, work, "dpdk-doc") / "usr/share/dpdk/examples"
    flags = task.run("pkg-config", "--cflags", "--libs", "libdpdk").split()
    (work / "relax.c").write_text(task.params["relax"])
    (work / "bin").mkdir()
    for name in names:
        made = (sources / name / "Makefile").read_text()
        own = [str(path) for path in (sources / name).glob("*.c") if f" {path.name}" in made]
        task.run(
            *("cc", "-O3", "-DALLOW_EXPERIMENTAL_API", f"-I{sources}/common", *own),
            *(str(work / "relax.c"), WRAP, *flags),
            *(f"-march={task.params['march']}", "-o", str(work / "bin" / name)),
        )
    return work / "bin"


def install(task: Task) -> None:
    names = task.params["names"]
    tools = Path(task.params["folder"])
    examples = [name for name in EXAMPLES if name in names or (tools / "examples" / name).exists()]
    jobs = (("ovs", build_ovs, ["ovs"] * ("ovs" in names)), ("examples", build_examples, examples))
    for name, build, wanted in jobs:
        # They must suit the libraries that are installed.
        versions = task.attempt(
            "dpkg-query", "--show", "dpdk", *["openvswitch-common"] * (name == "ovs")
        )[1]
        stamp = f"{wanted} {task.params['march']} {WRAP} {versions}".strip()
        if not wanted or read(tools / name / "stamp").strip() == stamp:
            continue
        if task.change(f"put {', '.join(wanted)} in {tools / name}"):
            tools.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".building-", dir=tools) as work:
                made = build(task, Path(work), wanted)
                (made / "stamp").write_text(stamp)
                shutil.rmtree(tools / name, ignore_errors=True)
                made.rename(tools / name)


if __name__ == "__main__":
    run_module(
        {
            "names": {"type": "list", "elements": "str", "required": True},
            "folder": {"required": True},
            "family": {"required": True},
            "relax": {"required": True},
            "march": {"required": True},
        },
        install,
    )

"""Builds the C programs into a folder named by the hash of their sources.

The folder appears by a rename, so it is complete or absent. Its build.json says what it was built
against, and the build is redone when that no longer describes the host.
"""

from __future__ import annotations

import hashlib
import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

from ansible.module_utils.pollbench import Refusal, Task, read, run_module
from ansible.module_utils.pollbench_sources import unpack_sources

OLDEST_DPDK = (22, 11)
# The libraries and drivers that only some runs use. testbed/dpdk.py says which runs.
OPTIONAL_PARTS = (
    *("power", "acl", "ipsec", "cryptodev", "crypto_ipsec_mb", "crypto_openssl", "mempool_stack"),
    *("net_memif", "net_vhost", "net_virtio", "net_pcap", "net_af_xdp", "net_af_packet"),
)


def prefix_environment(prefix: str) -> dict[str, str]:
    if not prefix:
        return {}
    found = sorted(Path(prefix).expanduser().glob("lib*/**/pkgconfig/libdpdk.pc"))
    if not found:
        raise Refusal(
            f"pollbench_dpdk_prefix: there is no libdpdk.pc under {prefix}/lib*. "
            "Give the prefix that DPDK was installed to with `meson install`."
        )
    # DT_RPATH, unlike DT_RUNPATH, also serves DPDK's own libraries and drivers, and survives sudo.
    return {
        "PKG_CONFIG_PATH": str(found[0].parent),
        "LDFLAGS": f"-Wl,--disable-new-dtags -Wl,-rpath,{found[0].parents[1]}",
    }


def lacking_parts(task: Task, env: dict[str, str]) -> list[str]:
    """By their files: DPDK's headers also list the drivers of packages that are not installed."""
    folder = Path(task.run("pkg-config", "--variable=libdir", "libdpdk", env=env).strip())
    return [name for name in OPTIONAL_PARTS if not any(folder.glob(f"librte_{name}.so.*"))]


def toolchain(task: Task, env: dict[str, str]) -> dict[str, Any]:
    march = task.params["march"]
    fix = "Install DPDK's development files, or set pollbench_dpdk_prefix."
    dpdk = task.run("pkg-config", "--modversion", "libdpdk", env=env, fix=fix).strip()
    if tuple(int(part) for part in dpdk.split(".")[:2]) < OLDEST_DPDK:
        raise Refusal(
            f"DPDK {dpdk} is too old: pollbench needs 22.11 or later, as Debian 12 has. Upgrade "
            "the system, or install a later DPDK and name it in an inventory's "
            "pollbench_dpdk_prefix."
        )
    # The compiler's own macros cover its version and every instruction set that march implies.
    macros = task.run(
        *("cc", f"-march={march}", "-dM", "-E", "-x", "c", "/dev/null"),
        fix="Check pollbench_march.",
    )
    return {
        "dpdk_version": dpdk,
        "dpdk_prefix": task.params["dpdk_prefix"],
        "dpdk_lacks": lacking_parts(task, env),
        "march": march,
        "compiler": task.run("cc", "--version").splitlines()[0],
        "target": hashlib.sha256("".join(sorted(macros.splitlines())).encode()).hexdigest()[:16],
    }


def file_sizes(folder: Path) -> dict[str, int]:
    paths = (path for path in folder.glob("*/**/*") if path.is_file())
    return {str(path.relative_to(folder)): path.stat().st_size for path in paths}


def is_current(folder: Path, wanted: dict[str, Any]) -> bool:
    try:
        stamp = json.loads(read(folder / "build.json"))
    except ValueError:
        return False
    return bool(stamp == {**wanted, "files": file_sizes(folder)})


def compile_into(task: Task, folder: Path, env: dict[str, str], stamp: dict[str, Any]) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".building-", dir=folder.parent) as name:
        work = Path(name)
        source, objects = str(work / "dataplane"), str(work / "objects")
        unpack_sources(task.params["archive"], Path(source))
        options = [f"--prefix={folder}", "--libdir=lib", f"-Dmarch={stamp['march']}"]
        # Without CC, meson would prefer whatever the environment names to the compiler on record.
        task.run("meson", "setup", objects, source, *options, env={**env, "CC": "cc"})
        task.run("meson", "install", "--quiet", "-C", objects, env={"DESTDIR": str(work / "out")})
        staged = work / "out" / folder.relative_to("/")
        staged.mkdir(parents=True, exist_ok=True)
        (staged / "build.json").write_text(json.dumps({**stamp, "files": file_sizes(staged)}))
        if folder.exists():
            folder.rename(work / "stale")
        staged.rename(folder)


def check_programs_start(task: Task, folder: Path) -> None:
    for program in sorted(folder.glob("bin/*")):
        status, _, err = task.attempt(str(program), "--help")
        if status != 0:
            shutil.rmtree(folder)
            raise Refusal(
                f"{program.name} was built but does not start (status {status}): {err.strip()}\n"
                "Check pollbench_march and pollbench_dpdk_prefix."
            )


def build(task: Task) -> None:
    folder = Path(task.params["folder"])
    env = prefix_environment(task.params["dpdk_prefix"])
    if task.check_only and task.params["packages_missing"]:
        task.change(f"build {folder}, unless it suits the packages once they are installed")
        return
    wanted = toolchain(task, env)
    if is_current(folder, wanted):
        return
    lacks = f", which lacks {', '.join(wanted['dpdk_lacks'])}" if wanted["dpdk_lacks"] else ""
    if task.change(f"build {folder} against DPDK {wanted['dpdk_version']}{lacks}"):
        compile_into(task, folder, env, wanted)
        check_programs_start(task, folder)


if __name__ == "__main__":
    run_module(
        {
            "folder": {"required": True},
            "archive": {"required": True, "no_log": True},  # not secret, but large
            "march": {"required": True},
            "dpdk_prefix": {"default": ""},
            "packages_missing": {"type": "bool", "default": False},
        },
        build,
    )

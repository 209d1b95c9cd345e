"""The build role, on a project of one file, which compiles in no time."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from pollbench.playbooks.filter_plugins.sources import source_archive, source_hash
from pollbench.testbed.build import PLAYBOOKS
from tests.needs import need_program
from tests.provision.modules import run_module


@pytest.fixture
def sources(tmp_path):
    need_program("meson", "meson")
    folder = tmp_path / "dataplane"
    folder.mkdir()
    (folder / "meson.build").write_text(
        "project('tiny', 'c')\n"
        "executable('tiny', 'main.c', dependencies: dependency('libdpdk'), install: true)\n"
    )
    (folder / "meson_options.txt").write_text("option('march', type: 'string')\n")
    (folder / "main.c").write_text("int main(void) { return 0; }\n")
    return folder


@pytest.fixture
def build(sources, tmp_path):
    def build(**arguments):
        usual = {"folder": str(tmp_path / "builds/one"), "march": "native"}
        return run_module("build", **usual | arguments, archive=source_archive(str(sources)))

    return build


def dpdk_prefix(tmp_path, version):
    path = tmp_path / "dpdk/lib64/pkgconfig/libdpdk.pc"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"Name: DPDK\nDescription: a stand-in\nVersion: {version}\n")
    return str(tmp_path / "dpdk")


def test_the_hash_follows_content_names_and_links_but_not_litter(sources, tmp_path):
    hashes = [source_hash(str(sources))]
    (sources / "main.o").touch()
    (sources / ".main.c.swp").touch()
    (sources / "objects/meson-info").mkdir(parents=True)
    (sources / "objects/build.ninja").touch()
    assert source_hash(str(sources)) == hashes[0]
    (sources / "main.c").rename(sources / "other.c")
    hashes.append(source_hash(str(sources)))
    (sources / "linked.h").symlink_to(tmp_path / "outside.h")
    for text in ("one", "two"):
        (tmp_path / "outside.h").write_text(text)
        hashes.append(source_hash(str(sources)))
    assert len(set(hashes)) == 4


def test_a_build_is_redone_when_it_no_longer_fits(build, tmp_path):
    prefix = dpdk_prefix(tmp_path, "23.11.1")
    assert build(dpdk_prefix=prefix, check=True)["changed"]
    assert not (tmp_path / "builds").exists()
    assert build(dpdk_prefix=prefix)["changed"]
    assert not build(dpdk_prefix=prefix)["changed"]
    program = tmp_path / "builds/one/bin/tiny"
    assert f"{prefix}/lib64".encode() in program.read_bytes()

    assert build(check=True)["changed"]
    if os.uname().machine == "x86_64":
        assert build(dpdk_prefix=prefix, march="nehalem", check=True)["changed"]
    program.rename(tmp_path / "away")
    assert build(dpdk_prefix=prefix, check=True)["changed"]
    (tmp_path / "away").rename(program)

    assert build(dpdk_prefix=dpdk_prefix(tmp_path, "23.11.2"))["changed"]
    assert json.loads((tmp_path / "builds/one/build.json").read_text())["dpdk_version"] == "23.11.2"
    assert os.listdir(tmp_path / "builds") == ["one"]


def test_a_failed_build_shows_why_and_leaves_nothing(build, sources, tmp_path):
    (sources / "main.c").write_text("#error the reason\n")
    result = build(dpdk_prefix=dpdk_prefix(tmp_path, "22.11.0"))
    assert result["failed"] and "the reason" in result["msg"]
    assert os.listdir(tmp_path / "builds") == []


def test_settings_that_cannot_work_are_named(build, tmp_path):
    assert "no libdpdk.pc under" in build(dpdk_prefix=str(tmp_path))["msg"]
    assert "21.11.9 is too old" in build(dpdk_prefix=dpdk_prefix(tmp_path, "21.11.9"))["msg"]
    prefix = dpdk_prefix(tmp_path, "24.11.0")
    assert "pollbench_march" in build(dpdk_prefix=prefix, march="abacus")["msg"]


def test_plain_ansible_playbook_builds_over_ssh_once_for_two_roles(sources, sshd, tmp_path):
    shutil.copytree(PLAYBOOKS, tmp_path / "playbooks")
    inventory = sshd.write_inventory(tmp_path / "lab.yml")
    argv = [sys.executable, "-m", "ansible.cli.playbook", "-i", inventory, "--tags=dataplane"]
    done = subprocess.run(
        [*argv, tmp_path / "playbooks/site.yml"],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        env=os.environ
        | {
            "ANSIBLE_PIPELINING": "1",
            "ANSIBLE_SSH_ARGS": "-o ControlMaster=auto -o ControlPersist=2s",
            "LC_ALL": "C.UTF-8",
        },
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("changed=1") == done.stdout.count("changed=0") == 1
    assert (sshd.home / f".cache/pollbench/builds/{source_hash(str(sources))}/bin/tiny").exists()

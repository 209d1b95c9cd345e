"""What the testbed makes of a DPDK that lacks parts or is too old. test_reduced.py removes them."""

import json
import subprocess

import pytest

from pollbench.testbed import dpdk
from tests.distros.roots import REPOSITORY
from tests.provision.modules import run_module

NAMES = {name for part in dpdk.PARTS for name in part.names}


@pytest.fixture
def lacking(build_prefix, tmp_path, monkeypatch):
    """Gives the local lab a build whose build.json says that these are lacking."""

    def lacking(*names):
        for folder in ("bin", "lib"):
            (tmp_path / folder).symlink_to(build_prefix / folder)
        (tmp_path / "build.json").write_text(json.dumps({"dpdk_lacks": names}))
        monkeypatch.setenv("POLLBENCH_BUILD", str(tmp_path))

    return lacking


def build_against(folder, version):
    path = folder / "lib/pkgconfig/libdpdk.pc"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"libdir={folder}/lib\nName: DPDK\nDescription: bare\nVersion: {version}\n")
    where = {"folder": str(folder / "build"), "dpdk_prefix": str(folder)}
    return run_module("build", check=True, archive="", march="native", **where)


def test_provisioning_looks_for_every_part_that_a_run_may_need(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/librte_net_vhost.so.24").touch()
    (change,) = build_against(tmp_path, "23.11.0")["changes"]
    assert set(change.partition("which lacks ")[2].split(", ")) == NAMES - {"net_vhost"}


def test_the_dpdk_of_ubuntu_22_04_is_refused_with_the_ways_out(tmp_path):
    said = build_against(tmp_path, "21.11.6")["msg"]
    assert "21.11.6 is too old" in said and "Debian 12" in said and "pollbench_dpdk_prefix" in said


def test_the_python_of_ubuntu_22_04_is_refused_before_anything_is_made(tmp_path):
    python = tmp_path / "python3"
    python.write_text('#!/bin/sh\nexec python3 -c "import sys; sys.version_info = (3, 10); $2"\n')
    python.chmod(0o700)
    argv = ["env", f"PYTHON={python}", REPOSITORY / "tools/make-venv"]
    done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2 and "needs Python 3.11" in done.stderr
    assert not (tmp_path / ".venv").exists()


@pytest.mark.parametrize(
    ("names", "settings", "cause"),
    [
        (["net_memif"], {"link": "memif"}, "net_memif, so there is no link=memif"),
        (["ipsec"], {"nf": "l2,ipsec+l2"}, "the library ipsec"),
        (["acl"], {"nf": "acl"}, "the library acl"),
        (["crypto_ipsec_mb", "crypto_openssl"], {"nf": "aes"}, "a software crypto driver"),
    ],
)
def test_a_run_is_refused_before_its_first_trial(
    cli, quick, lacking, tmp_path, names, settings, cause
):
    lacking(*names)
    said = cli("run", "sweep", "--out", tmp_path / "out", status=3, **quick | settings).stderr
    assert cause in " ".join(said.split()) and "pollbench_dpdk_prefix" in said
    assert not list(tmp_path.glob("out/*"))


def test_a_run_takes_what_is_there_and_says_what_it_did_without(cli, quick, lacking, tmp_path):
    lacking("net_memif", "power", "crypto_ipsec_mb")
    cli("run", "sweep", "--out", tmp_path / "out", policy="backoff", status=(0, 3), **quick)
    assert {trial["link"] for trial in cli.export(tmp_path / "out")} == {"vhost"}
    assert "lacks the library power" in (tmp_path / "out/report.html").read_text()

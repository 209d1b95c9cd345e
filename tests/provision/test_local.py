import os

from pollbench.testbed.build import build_folder
from tests.needs import need_program
from tests.provision.modules import run_module


def test_check_on_a_new_home_names_the_build_and_writes_nothing(
    cli, build_prefix, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path))
    lines = cli("provision", "--check").stdout.splitlines()
    assert lines[0].startswith(f"localhost: would build {build_folder(str(tmp_path))} ")
    assert lines[1:] == ["1 change to make."]
    assert not (tmp_path / ".cache").exists()


def test_the_survey_finds_missing_packages_and_cpus():
    need_program("dpkg-query", "dpkg")
    # awk is a virtual package, which another provides.
    packages = [{"debian": ["dpkg", "awk", "absent-{kernel}"]}]
    facts = run_module("survey", packages=packages, cores=[0])["ansible_facts"]["pollbench_host"]
    assert facts["missing_packages"] == [f"absent-{os.uname().release}"]
    assert "names CPU 9999, but the host has only" in run_module("survey", cores=[9999])["msg"]

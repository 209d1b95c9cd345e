"""Fixtures for any test that needs a lab behind SSH."""

from contextlib import closing

import pytest

from tests.sshd.server import Relay, running_sshd


@pytest.fixture(scope="session")
def sshd(tmp_path_factory):
    with running_sshd(tmp_path_factory.mktemp("sshd")) as server:
        yield server


@pytest.fixture
def relay(sshd):
    with closing(Relay(sshd.port)) as relay:
        yield relay


@pytest.fixture
def ssh_lab(sshd, relay, build_prefix, tmp_path):
    """An inventory whose DUT and generator are this machine, reached by SSH through `relay`."""
    return sshd.write_inventory(
        tmp_path / "lab.yml", ansible_port=relay.port, pollbench_build=str(build_prefix)
    )

import functools

import pytest
from tests.program import Program


@pytest.fixture
def forwarder(build_prefix):
    return functools.partial(Program, build_prefix / "bin" / "pollbench-forwarder")

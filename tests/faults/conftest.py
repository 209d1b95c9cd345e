from contextlib import closing

import pytest

from tests.faults.experiment import Experiment


@pytest.fixture
def experiment(quick, tmp_path):
    with closing(Experiment(tmp_path)) as made:
        yield made

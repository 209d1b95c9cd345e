"""The controller holds on to nothing that grows with a run, beyond a key for each trial."""

import sys

from tests.faults import long_runs


def test_a_campaign_keeps_no_trial_in_memory(quick, tmp_path):
    early, late = long_runs.campaign(tmp_path, sys.getallocatedblocks, trials=200, real_every=10)
    # A trial that is kept takes hundreds of objects.
    assert (late - early) / 180 < 10


def test_a_long_trial_takes_no_more_memory_than_a_brief_one(quick, tmp_path):
    brief, long = long_runs.hour_long_trial(tmp_path, sys.getallocatedblocks, real_s=2)
    # Two hosts' leases are renewed 720 times in the hour.
    assert long - brief < 360

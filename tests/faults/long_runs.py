"""Long runs in a short time, with the controller's memory read as they go."""

import gc
from unittest import mock

import pollbench
from pollbench.analysis.store.records import Findings
from pollbench.testbed.hosts import connection

# Ten milliseconds of real traffic. Whether the generator holds its rate matters little here.
_BRIEF = {"rate": "20kpps", "duration": "10ms", "warmup": "0s", "retries": 0}


class _Watched(pollbench.Scenario):
    def __init__(self, gauge):
        self.gauge, self.levels = gauge, []

    def read_gauge(self):
        gc.collect()
        self.levels.append(self.gauge())

    def conclude(self, result):
        return Findings()


def campaign(folder, gauge, trials, real_every=1):
    """The gauge after a tenth of the trials, and after all.

    Between real trials, the last one's readings are stored again.
    """

    class Campaign(_Watched):
        def run(self, run):
            for repeat in range(trials):
                run.trial(run.plan.points[0], repeat)
                if repeat + 1 in (trials // 10, trials):
                    self.read_gauge()

        def measure(self, bench, point, seed):
            if (seed - point["seed"]) % real_every == 0:
                self.last = bench.measure(point, seed)
            return self.last

    scenario = Campaign(gauge)
    assert len(pollbench.run(scenario, out=folder, **_BRIEF).records) == trials
    return scenario.levels


def hour_long_trial(folder, gauge, real_s):
    """The gauge after a brief trial, and at the end of one that stands for an hour.

    All that the controller does within a trial is to renew its leases, so those are sped up.
    """

    class Hour(_Watched):
        def run(self, run):
            (point,) = run.plan.points
            for duration in ("100ms", f"{real_s}s"):
                run.trial(point.replace(duration=duration))
                self.read_gauge()

    scenario = Hour(gauge)
    renewals = connection._RENEWALS_PER_LEASE * 3600 / real_s
    with mock.patch.object(connection, "_RENEWALS_PER_LEASE", renewals):
        pollbench.run(scenario, out=folder, **_BRIEF)
    return scenario.levels

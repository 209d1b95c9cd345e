"""A scenario whose trials are made up, for tests of all that surrounds a trial."""

import pollbench
from pollbench.analysis.store.records import Readings
from pollbench.testbed.trials.bench import Checked


class Scripted(pollbench.Scenario):
    """Each trial does what `script(number of the call, point)` says."""

    def __init__(self, script=lambda *_: None):
        self.script, self.calls = script, []

    def check(self, bench, plan):
        return Checked()

    def measure(self, bench, point, seed):
        self.calls.append(point["rate"])
        reason = self.script(len(self.calls), point)
        return Readings({"cpu_cores": 99 if reason else 0.5}, invalid=[reason] if reason else [])

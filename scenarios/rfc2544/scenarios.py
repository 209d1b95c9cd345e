"""A scenario for each of the RFC's tests, and one for all."""

from pollbench.scenarios.rfc2544 import back_to_back, latency, loss, profiles, recovery, reset
from pollbench.scenarios.rfc2544.base import Rfc2544Scenario


class Rfc2544(Rfc2544Scenario):
    """Every test of RFC 2544, with a table of what conforms."""

    name = "rfc2544"
    reports_throughput = True
    tests = (latency.Latency, loss.Loss, back_to_back.BackToBack, recovery.Recovery, reset.Reset)


class Rfc2544Throughput(Rfc2544Scenario):
    """The highest rate with no loss, and with a tolerated loss.

    `duration` is the length of the final trials, and `rate` is the ceiling.
    """

    name = "rfc2544-throughput"
    reports_throughput = True


class Rfc2544Latency(Rfc2544Scenario):
    """Latency at the zero-loss throughput."""

    name = "rfc2544-latency"
    tests = (latency.Latency,)


class Rfc2544Loss(Rfc2544Scenario):
    """Frame loss from line rate down to two clean trials in a row."""

    name = "rfc2544-loss"
    tests = (loss.Loss,)


class Rfc2544BackToBack(Rfc2544Scenario):
    """The longest burst without loss, and the buffer time (RFC 9004)."""

    name = "rfc2544-back-to-back"
    tests = (back_to_back.BackToBack,)


class Rfc2544Recovery(Rfc2544Scenario):
    """How long frames are still lost after an overload ends."""

    name = "rfc2544-recovery"
    tests = (recovery.Recovery,)


class Rfc2544Reset(Rfc2544Scenario):
    """How long forwarding stops when the DUT's software restarts, or `reset_command` runs.

    Only the smallest `size` is used.
    """

    name = "rfc2544-reset"
    tests = (reset.Reset,)
    defaults = {"size": profiles.SIZES[:1], "rate": "100%"}


ALL = (
    Rfc2544,
    Rfc2544Throughput,
    Rfc2544Latency,
    Rfc2544Loss,
    Rfc2544BackToBack,
    Rfc2544Recovery,
    Rfc2544Reset,
)

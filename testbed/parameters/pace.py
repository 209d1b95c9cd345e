"""The keys of the wait policies, the Tx batchers and the programs that take a policy."""

import os
from dataclasses import dataclass
from pathlib import Path

from pollbench.analysis import units
from pollbench.analysis.errors import InputError
from pollbench.analysis.records import JOURNAL_FILE
from pollbench.analysis.views import Value
from pollbench.testbed.parameters.kinds import Choice, Count, Flag, Kind, Number, Time
from pollbench.testbed.parameters.point import Param, Point


@dataclass(frozen=True)
class Policy:
    sleeps: bool = False
    # The time that trades latency for CPU, which searches vary.
    wait_key: str | None = None
    # Whether it also weighs the cost of a wake-up by an interrupt.
    wakes: bool = False


POLICIES = {
    "busy": Policy(),
    "metronome": Policy(sleeps=True, wait_key="vacation"),
    "interrupt": Policy(),
    "backoff": Policy(sleeps=True, wait_key="max_sleep"),
    "auto": Policy(sleeps=True, wait_key="latency_budget", wakes=True),
}

_OURS = {"dut": ("dataplane",)}
_METRONOME = {"policy": ("metronome",)}
_BACKOFF = {"policy": ("backoff",)}
_AUTO = {"policy": ("auto",)}
_ADAPTIVE = {"tx_batch": ("adaptive",)}


class _PacketRate(Kind):
    def parse(self, text: str) -> Value:
        rate = units.parse_rate(text)
        if rate.unit != "pps" or not 1 <= rate.amount <= 1e10:
            raise InputError(f"'{text}' is not a packet rate in range", f"Give {self.describe()}.")
        return str(rate)

    def describe(self) -> str:
        return "1pps to 10Gpps"

    def option(self, name: str, value: Value) -> str:
        return f"--{name}-pps={units.parse_rate(str(value)).amount:.0f}"


class _Calibration(Kind):
    sweeps_on_commas = False

    def parse(self, text: str) -> Value:
        if text.lower() in ("stored", "fresh"):
            return text.lower()
        folder = os.path.expanduser(text)
        if not os.path.isfile(Path(folder, JOURNAL_FILE)):
            raise InputError(f"'{text}' is not a result folder", f"Give {self.describe()}.")
        return folder

    def describe(self) -> str:
        return "stored, fresh, or a folder that `pollbench run` wrote"


class _UnlessDirect(Param):
    def applies(self, point: Point) -> bool:
        return point["tx_batch"] not in (None, "direct")


PARAMS = (
    Param(
        "testpmd_mode",
        Choice("mac", "io"),
        "mac",
        "io touches no frame",
        "dut",
        {"dut": ("testpmd",)},
    ),
    Param(
        "policy",
        Choice(*POLICIES),
        "busy",
        "how the DUT waits for packets; testpmd and commands get it from a preloaded library",
        "pace",
        {"dut": ("dataplane", "testpmd", "command")},
    ),
    Param(
        "threads",
        Count(1, 32),
        3,
        "Metronome's M; they may outnumber the CPUs",
        "dut",
        _OURS | _METRONOME,
    ),
    Param(
        "vacation",
        Time("1us", "100ms"),
        None,
        "target time that a queue is left alone; default: 10us, or more where sleeps are costly",
        "pace",
        _METRONOME,
    ),
    Param(
        "timeouts",
        Choice("adaptive", "equal", "fixed"),
        "adaptive",
        "the rule for the two timeouts",
        "pace",
        _METRONOME,
    ),
    Param(
        "long_timeout",
        Time("1us", "1s"),
        None,
        "a backup thread's sleep; default: 500us, or twice the primary's longest",
        "pace",
        {"timeouts": ("adaptive", "fixed")},
    ),
    Param(
        "idle_polls",
        Count(1, 10**9),
        10,
        "empty polls before waiting for an interrupt",
        "pace",
        {"policy": ("interrupt",)},
    ),
    Param(
        "max_sleep", Time("1us", "1s"), "300us", "where the sleeps stop growing", "pace", _BACKOFF
    ),
    Param("scale_frequency", Flag(), "on", "through rte_power, if the host can", "pace", _BACKOFF),
    Param("latency_budget", Time("1us", "1s"), "300us", "the latency to keep to", "pace", _AUTO),
    Param(
        "latency_percentile",
        Number(50, 99.999),
        50,
        "the percentile of latency that the budget is for",
        "pace",
        _AUTO,
    ),
    Param(
        "peak_rate",
        _PacketRate(),
        None,
        "the most that may arrive on a queue, which its ring must hold during a sleep; default: "
        "line rate",
        "pace",
        _AUTO,
    ),
    Param(
        "sleep",
        Choice("nanosleep-precise", "nanosleep", "hr_sleep"),
        "nanosleep-precise",
        "the sleep service",
        "pace",
        {"policy": tuple(name for name, policy in POLICIES.items() if policy.sleeps)},
    ),
    Param(
        "calibration",
        _Calibration(),
        "stored",
        "where the policies get the costs of a sleep and a wake-up",
        "run",
    ),
    Param(
        "rx_burst",
        Count(1, 256, ("adaptive",)),
        32,
        "packets asked for in a poll",
        "dataplane",
        _OURS,
    ),
    Param(
        "tx_batch",
        Count(1, 256, ("direct", "adaptive")),
        "direct",
        "packets gathered before they are sent",
        "dataplane",
        _OURS,
    ),
    _UnlessDirect(
        "tx_flush_polls",
        Count(1, 10**9),
        1024,
        "polls between flushes of what is gathered, unless tx_batch is direct",
        "dataplane",
    ),
    Param(
        "batch_window",
        Time("100us", "1min"),
        "100ms",
        "time between the batcher's decisions",
        "dataplane",
        _ADAPTIVE,
    ),
    Param(
        "batch_utilisation",
        Number(0.01, 0.99),
        0.6,
        "the share of useful cycles above which it batches",
        "dataplane",
        _ADAPTIVE,
    ),
)

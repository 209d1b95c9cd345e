"""The counts that a trial's figures rest on. One that is missing fails the trial: it is not 0."""

from dataclasses import dataclass
from typing import Self

from pollbench.analysis.store.records import Readings
from pollbench.testbed.hosts.process import TrialError


def required(readings: Readings, name: str) -> float:
    if (value := readings.number(name)) is None:
        raise TrialError(f"{name} was not reported: {readings.absent.get(name, 'no reason given')}")
    return value


@dataclass(frozen=True)
class Counts:
    sent: int
    received: int
    window_s: float

    @property
    def lost(self) -> int:
        return self.sent - self.received

    @classmethod
    def _of(cls, readings: Readings, *names: str) -> Self:
        sent, received, window_s = (required(readings, name) for name in names)
        return cls(round(sent), round(received), window_s)

    @classmethod
    def of_generator(cls, readings: Readings) -> Self:
        return cls._of(readings, "gen_sent", "gen_received", "gen_window_s")

    @classmethod
    def of_dut(cls, readings: Readings) -> Self:
        return cls._of(readings, "dut_rx_packets", "dut_tx_packets", "dut_elapsed_s")

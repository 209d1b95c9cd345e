"""A scenario's default values that only some labs can run."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from pollbench.analysis.errors import LabError
from pollbench.analysis.views import Value
from pollbench.testbed.hosts.connection import ConnectionLostError
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.trials.bench import Bench, Checked
from pollbench.testbed.trials.plan import Plan

if TYPE_CHECKING:
    from pollbench.testbed.trials.runner import Run


class OptionalValues:
    """Leaves out, and says so, the values of a key that the lab lacks something for.

    Values that the user named are never left out: for those, the lack is an error.
    """

    def __init__(self, key: str) -> None:
        self._key = key
        self._named = False
        self._lacking: dict[Bench, dict[Value, LabError]] = {}

    def insist(self, given: Mapping[str, object]) -> None:
        self._named = self._key in given

    def check(
        self, bench: Bench, plan: Plan, check_points: Callable[[Sequence[Point]], Checked]
    ) -> Checked:
        values = dict.fromkeys(point[self._key] for point in plan.points)
        lacking = self._lacking[bench] = {}
        total = Checked()
        for value in values:
            try:
                checked = check_points([p for p in plan.points if p[self._key] == value])
            except LabError as error:
                if self._named or isinstance(error, ConnectionLostError):
                    raise
                lacking[value] = error
            else:
                total.hashes |= checked.hashes
                total.caveats += checked.caveats
        if len(lacking) == len(values):
            raise next(iter(lacking.values()))
        for cause in dict.fromkeys(error.cause for error in lacking.values()):
            names = ", ".join(str(value) for value, e in lacking.items() if e.cause == cause)
            total.caveats.append(f"Not measured: {names} ({cause}).")
        return total

    def runnable(self, run: "Run") -> list[Point]:
        lacking = self._lacking[run.bench]
        return [point for point in run.plan.points if point[self._key] not in lacking]

"""What pace's preloaded library says of a DUT that is not ours."""

import json

from pollbench.analysis.errors import InputError, LabError
from pollbench.analysis.store.records import Readings
from pollbench.testbed.agent import files, programs, telemetry
from pollbench.testbed.duts import own_code, preload
from pollbench.testbed.hosts.host import Host
from pollbench.testbed.hosts.rig import build_prefix
from pollbench.testbed.parameters.kinds import File
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.parameters.traits import Trait


def is_paced(point: Point) -> bool:
    return point["policy"] is not None and not point.has("policy", Trait.BASELINE)


def needs(host: Host, program: str) -> list[str]:
    if refusal := host.call(programs.why_no_preload, program):
        raise InputError(*refusal)
    libraries = [f"{build_prefix(host)}/{name}" for name in (preload.LIBRARY, "lib/libpace.so")]
    if not all(host.call(files.exists, path) for path in libraries):
        raise LabError(f"{host.name}: {libraries[0]} is not built", "Run `pollbench provision`.")
    return libraries


class Preloaded:
    """A meter. The library answers on DPDK's telemetry socket, and reports through a file."""

    def __init__(self, host: Host, point: Point) -> None:
        self._host, self._report = host, f"{host.scratch}/pace.json"
        self._answers: list[bool] = []
        # An earlier DUT's report must not pass for this one's.
        host.call(files.write_text, self._report, "")
        keys = point.scoped("pace")
        if uploads := [key for key in keys if isinstance(point.params[key].kind, File)]:
            raise InputError(
                f"{uploads[0]}: a preloaded policy takes no file", "Use the dataplane."
            )
        self.environment = preload.environment(
            build_prefix(host), point, keys, self._report, own_code.libraries(host, point)
        )

    def _tell(self, command: str) -> bool:
        return self._host.call(telemetry.tell, self._host.scratch, command)

    def mark(self) -> None:
        self._answers = [self._tell("/pace/mark")]

    def stop(self) -> None:
        self._answers.append(self._tell("/pace/report"))

    def read(self) -> Readings:
        text = self._host.call(files.read_text, self._report)
        if not text:
            raise InputError(
                "the DUT did not load pace's library, so it ignores `policy`",
                "Let dut_command pass on LD_PRELOAD, PACE_* and the rest of its environment.",
            )
        if all(self._answers):
            return Readings.from_json(json.loads(text), "dut_")
        return Readings(absent={"dut_paced_threads": "the program has DPDK's telemetry turned off"})

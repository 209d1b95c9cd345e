"""Gives a DPDK program that is not ours a wait policy, through pace's preloaded library."""

import os
import re
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from pollbench.analysis.errors import InputError, LabError
from pollbench.testbed import build
from pollbench.testbed.agent import programs
from pollbench.testbed.duts import own_code
from pollbench.testbed.parameters import pace
from pollbench.testbed.parameters.choosing import Parts
from pollbench.testbed.parameters.point import Point, lookup
from pollbench.testbed.parameters.traits import Trait

LIBRARY = "lib/libpace-preload.so"


def refuse_policy(point: Point) -> None:
    if point.has("policy", Trait.WAITS_IN_DRIVER):
        raise InputError(
            f"policy={point['policy']} must know each queue's lcore before the port starts, so it "
            "cannot be given to another program",
            "Use it with dut=dataplane, or use the program's own option for it.",
        )


def environment(
    prefix: str,
    point: Point,
    keys: Iterable[str],
    report: str | None,
    libraries: Mapping[str, str] | None = None,
) -> dict[str, str]:
    """The variables that load the library of a build, and pass it these keys of the point."""
    if re.search(r"[\s:]", prefix):
        raise LabError(
            f"LD_PRELOAD cannot name a library in '{prefix}'",
            "Build the dataplane in a folder whose path has no space or colon.",
        )
    variables = {"LD_PRELOAD": f"{prefix}/{LIBRARY}"}
    for key in keys:
        kind = point.params[key].kind
        spell = (
            partial(kind.option, libraries=libraries) if isinstance(kind, Parts) else kind.option
        )
        name, _, value = spell(key, point[key]).partition("=")
        variables[f"PACE_{name.removeprefix('--').replace('-', '_').upper()}"] = value
    return variables | ({"PACE_REPORT": report} if report else {})


def _point(given: Mapping[str, object]) -> Point:
    # The table imports the DUTs, which import this.
    from pollbench.testbed.parameters.table import gather, with_files

    params = with_files(gather({"policy": [replace(pace.POLICY, when={}), pace.SLEEP]})[0], given)
    point = Point(params, {key: lookup(params, key).parse(value) for key, value in given.items()})
    for key in given:
        if point[key] is None:
            raise InputError(
                f"{key} does not apply to policy {point['policy']} with these settings",
                "Leave it out, or choose another policy.",
            )
    return point


def local_command(
    program: str, given: Mapping[str, object], report: Path | None
) -> tuple[str, dict[str, str]]:
    """The path and the whole environment with which to run a program on this machine."""
    point = _point(given)
    refuse_policy(point)
    path = shutil.which(program)
    if not path:
        raise InputError(f"there is no program '{program}'", "Check its path, and that it may run.")
    if refusal := programs.why_no_preload(path):
        raise InputError(*refusal)
    prefix = os.path.abspath(
        os.environ.get("POLLBENCH_BUILD") or build.build_folder(str(Path.home()))
    )
    if not Path(prefix, LIBRARY).exists():
        raise LabError(f"{prefix}/{LIBRARY} is not built", "Run `pollbench provision`.")
    compile_part = partial(programs.compile_part, f"{prefix}/bin/pollbench-cc", str(Path.home()))
    report_path = str(report.absolute()) if report else None
    variables = environment(prefix, point, given, report_path, own_code.build(point, compile_part))
    if inherited := os.environ.get("LD_PRELOAD"):
        variables["LD_PRELOAD"] = f"{inherited}:{variables['LD_PRELOAD']}"
    return path, {**os.environ, **variables}

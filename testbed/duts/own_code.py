"""Builds the policies and functions of a user's own C files, where they are to run."""

from collections.abc import Callable
from typing import Any

from pollbench.analysis.errors import InputError, LabError
from pollbench.testbed.agent import programs
from pollbench.testbed.hosts.host import Host
from pollbench.testbed.hosts.rig import program
from pollbench.testbed.parameters.c_parts import CPart
from pollbench.testbed.parameters.point import Point
from pollbench.testbed.text_files import decode


def build(point: Point, compile_part: Callable[[str, str, str], dict[str, Any]]) -> dict[str, str]:
    """For each of the point's C files, the library that was made of it."""
    libraries = {}
    for path, part in point.own_parts.items():
        if isinstance(part, CPart) and part.source:
            built = compile_part(part.name, path, decode(path, part.source))
            if built["status"] in (126, 127):
                raise LabError(f"cannot run the compiler: {built['output']}", "Provision again.")
            if built["status"]:
                raise InputError(f"{path} does not compile:\n{built['output']}", "Fix that file.")
            libraries[path] = built["library"]
    return libraries


def libraries(host: Host, point: Point) -> dict[str, str]:
    """The host keeps them, so each text is compiled once for each build of the dataplane."""
    if not any(isinstance(part, CPart) for part in point.own_parts.values()):
        return {}
    compiler = program(host, "cc", point.text("build") if point.get("build") else None)
    return build(point, lambda *part: host.call(programs.compile_part, compiler, host.home, *part))

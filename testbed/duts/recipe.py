"""Any program as a DUT, from a YAML file with the commands that start and stop it."""

import shlex
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from pollbench.analysis.errors import InputError, LabError, suggest
from pollbench.testbed import eal
from pollbench.testbed.agent import files, processes
from pollbench.testbed.duts import calibration, external, placeholders
from pollbench.testbed.duts.box import STAND_IN, across
from pollbench.testbed.hosts.connection import ConnectionLostError
from pollbench.testbed.hosts.rig import Rig
from pollbench.testbed.inventory import pitfalls
from pollbench.testbed.kernel import dut as kernel_dut
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters import kinds
from pollbench.testbed.parameters.point import Param, Point
from pollbench.testbed.parameters.traits import Trait
from pollbench.testbed.parts import Dut, DutKind, Link, LinkKind
from pollbench.testbed.text_files import read_text

_DEADLINE_S, _POLL_S = 30, 0.05
_Commands = str | list[str]


class _Key(BaseModel):
    model_config = ConfigDict(extra="forbid")
    default: str | None = None
    help: str = ""
    choices: list[str] = []
    range: tuple[str, str] | None = None

    def kind(self) -> kinds.Kind:
        if self.choices:
            return kinds.Choice(*self.choices)
        if not self.range:
            return placeholders.Word()
        with suppress(ValueError):
            return kinds.Count(int(self.range[0]), int(self.range[1]))
        with suppress(ValueError):
            return kinds.Number(float(self.range[0]), float(self.range[1]))
        return kinds.Time(*self.range)


class Recipe(BaseModel):
    model_config = ConfigDict(extra="forbid")
    label: str = ""
    help: str = ""
    ports: Literal["dpdk", "kernel"] = "dpdk"
    prepare: _Commands = []
    start: str | None = None
    ready: str | None = None
    configure: _Commands = []
    stop: _Commands = []
    keys: dict[str, _Key | str] = {}
    defaults: dict[str, str] = {}
    links: list[str] = []
    policy: bool = False
    caveat: str = ""

    def steps(self) -> dict[str, list[str]]:
        names = ("prepare", "start", "ready", "configure", "stop")
        own = {name: getattr(self, name) or [] for name in names}
        return {name: [each] if isinstance(each, str) else each for name, each in own.items()}

    def commands(self, values: Mapping[str, list[str]]) -> dict[str, list[list[str]]]:
        return {k: [placeholders.fill(c, values) for c in each] for k, each in self.steps().items()}


def _preview(recipe: Recipe, lab: Lab, point: Point) -> dict[str, list[list[str]]]:
    ports = point.part("link", LinkKind).preview(lab, point)
    macs = [f"MAC{port}" for port in range(ports.port_count)]
    return recipe.commands(placeholders.values(lab, point, ports, "SCRATCH/dut", macs))


def _validate(recipe: Recipe, path: str, lab: Lab, point: Point) -> None:
    try:
        _preview(recipe, lab, point)
    except InputError as error:
        raise InputError(f"{path}: {error.cause}", error.fix) from None
    calibration.validate(point)


def _shown(recipe: Recipe, lab: Lab, point: Point) -> list[str]:
    steps = _preview(recipe, lab, point).items()
    return [f"{step}: {shlex.join(argv)}" for step, commands in steps for argv in commands]


def _needs(recipe: Recipe, rig: Rig, point: Point) -> list[str]:
    own = kernel_dut.needs(rig, f"dut={point['dut']}") if recipe.ports == "kernel" else []
    for argv in _preview(recipe, rig.lab, point)["start"] if not recipe.prepare else ():
        own += external.program_needs(rig, point, argv[0], "Install it, or give its full path.")
    return own


@contextmanager
def _start(
    recipe: Recipe, rig: Rig, link: Link, point: Point, peer_macs: Sequence[str]
) -> Iterator[Dut]:
    end, folder = link.dut, f"{link.dut.host.scratch}/dut"
    host, steps = (
        end.host,
        recipe.commands(placeholders.values(rig.lab, point, end, folder, peer_macs)),
    )

    def attempt(argv: list[str]) -> str | None:
        """What went wrong, if anything did."""
        done = host.call(
            processes.run, [*end.launcher, *argv], _DEADLINE_S, dict(host.node.environment)
        )
        said = done["stderr"].strip() or done["stdout"].strip() or f"status {done['status']}"
        return None if done["status"] == 0 else f"`{shlex.join(argv)}` failed: {said[-500:]}"

    def run(step: str) -> None:
        for failure in filter(None, map(attempt, steps[step])):
            raise LabError(f"{point['dut']}: {step}: {failure}", "Mend the recipe.")

    def stop() -> None:
        # What it leaves running is ended all the same.
        with suppress(ConnectionLostError):
            list(map(attempt, steps["stop"]))

    with host.changes(), ExitStack() as stack:
        host.call(files.remove_folder, folder)
        host.call(files.make_folder, folder)
        meter = None
        if recipe.ports == "kernel":
            meter = kernel_dut.metered(stack, rig, link, point)
            network = kernel_dut.isolated(stack, end, point, eal.dut_worker_cpus(rig.lab, point))
            end = (
                end if end.launcher else replace(end, launcher=(*meter.launcher, *network.launcher))
            )
        run("prepare")
        argv = steps["start"][0] if recipe.start else list(STAND_IN.argv)
        dut = stack.enter_context(
            external.running(rig, replace(link, dut=end), point, argv, {}, external.TERMINATE)
        )
        stack.callback(stop)
        dut.macs, dut.whole_cpus = across(peer_macs), meter
        until_s = time.monotonic() + rig.deadline_s(_DEADLINE_S)
        while recipe.ready and (failure := attempt(steps["ready"][0])):
            dut.process.wait(_POLL_S)
            dut.process.check_alive()
            if time.monotonic() > until_s:
                raise dut.process.failure(f"did not get ready: {failure}")
        run("configure")
        if link.generator is None:
            dut.await_packets(rig.deadline_s(_DEADLINE_S))
        yield dut


def _read(path: str) -> Recipe:
    pitfalls.read(Path(path), is_yaml=True)
    try:
        # Every value stays the text that was typed.
        return Recipe.model_validate(yaml.load(read_text(Path(path)), yaml.BaseLoader))
    except ValidationError as error:
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        where = [str(part) for part in first["loc"] if "_Key" not in str(part)]
        fix = "docs/duts.md describes recipes; `pollbench new dut NAME` writes one."
        if first["type"] == "extra_forbidden":
            fix = suggest(where[-1], (_Key if where[1:] else Recipe).model_fields)
        raise InputError(f"{path}: {': '.join([*where, first['msg']])}", fix) from None


def load(path: str) -> DutKind:
    recipe = _read(path)
    if not recipe.start and recipe.ports == "dpdk":
        raise InputError(f"{path} has no start", "Add the command that runs the program.")
    keys = {k: _Key(default=v or None) if isinstance(v, str) else v for k, v in recipe.keys.items()}
    for key in keys:
        placeholders.check_name(path, key)
    used = tuple(placeholders.keys_in(c for each in recipe.steps().values() for c in each))
    in_kernel = recipe.ports == "kernel"
    traits = {Trait.OPAQUE: True, Trait.IN_KERNEL: in_kernel, Trait.TAKES_POLICY: recipe.policy}
    traits[Trait.VHOST_BACK_END] = "virtio" in recipe.links
    return DutKind(
        help=recipe.help or recipe.label,
        parameters=[Param(k, own.kind(), own.default, own.help, "dut") for k, own in keys.items()]
        + [kernel_dut.RECEIVE_PATH] * in_kernel,
        traits=[trait for trait, has in traits.items() if has],
        defaults={**recipe.defaults, "dut_label": recipe.label or None},
        source=Path(path).read_bytes(),
        start=partial(_start, recipe),
        validate=partial(_validate, recipe, path),
        needs=partial(_needs, recipe),
        caveats=lambda *own: [*calibration.caveats(*own), *filter(None, [recipe.caveat])],
        commands=partial(_shown, recipe),
        keys=lambda point: tuple(key for key in point if any(n.startswith(key) for n in used)),
        links=tuple(recipe.links) or (kernel_dut.LINKS if in_kernel else ()),
    )

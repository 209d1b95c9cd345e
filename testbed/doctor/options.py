"""The parts that only some runs ask for: DUTs, generators, kernel modules and co-runners."""

from collections.abc import Iterator

from pollbench.analysis.errors import PollbenchError
from pollbench.testbed.agent import files
from pollbench.testbed.doctor.finding import Finding, point_with
from pollbench.testbed.duts.table import DUTS
from pollbench.testbed.generators.table import GENERATORS
from pollbench.testbed.links.cable import KERNEL_DUTS
from pollbench.testbed.links.table import LINKS
from pollbench.testbed.rig import Rig


def _available(rig: Rig, **settings: str) -> Finding:
    """Asks what a run would ask before its first trial. The last setting is the subject."""
    subject = "=".join([*settings.items()][-1])
    try:
        point = point_with(rig.lab, ports=1, **settings)
        for key, kinds in (("dut", DUTS), ("generator", GENERATORS), ("link", LINKS)):
            kinds[point.text(key)].needs(rig, point)
    except PollbenchError as error:
        # The subject is in its own column.
        return Finding("absent", subject, error.cause.removeprefix(f"{subject}: "), error.fix)
    return Finding("ok", subject, "available")


def _hr_sleep(rig: Rig) -> Finding:
    if rig.dut.call(files.exists, "/dev/hr_sleep"):
        return Finding("ok", "sleep=hr_sleep", "the module is loaded")
    fix = "Add hr_sleep to pollbench_kernel_modules in an inventory, and provision."
    return Finding("absent", "sleep=hr_sleep", "the module is not loaded", fix)


def _co_runners(rig: Rig) -> Iterator[Finding]:
    if path := rig.dut.call(files.which, "stress-ng"):
        yield Finding("ok", "stress-ng", path)
    else:
        yield Finding("absent", "stress-ng", "it is not installed", "Run `pollbench provision`.")
    folder = rig.dut.node.ferret
    if folder and rig.dut.call(files.exists, f"{folder.replace('~', rig.dut.home, 1)}/ferret"):
        yield Finding("ok", "PARSEC ferret", folder)
    else:
        fix = "Name the lab's installation in pollbench_parsec, and provision."
        yield Finding("absent", "PARSEC ferret", "it is not installed", fix)


def examine(rig: Rig) -> Iterator[Finding]:
    # Asking after the kernel's paths would call sudo, which a local lab otherwise never does.
    has_root = rig.lab.cabled or rig.dut.is_root
    for name in DUTS:
        if name != "command" and (has_root or name not in KERNEL_DUTS):
            yield _available(rig, dut=name)
    if has_root:
        for path in ("threaded-busy-poll", "kbp"):
            yield _available(rig, dut="socket", receive_path=path)
    for name, kind in GENERATORS.items():
        if not rig.lab.cabled and set(kind.links or ()) == {"cable"}:
            yield Finding("absent", f"generator={name}", "it needs a lab with cabled ports")
        elif name != "pollbench":
            yield _available(rig, generator=name)
    yield _hr_sleep(rig)
    yield from _co_runners(rig)

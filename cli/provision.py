"""pollbench provision"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from pollbench.cli import options

if TYPE_CHECKING:
    from pollbench.testbed.provisioning.playbook import Event, Listener


@contextmanager
def printing_events(change_prefix: str = "") -> Iterator["Listener"]:
    """Prints changes and notes; a terminal also shows the task in hand, as some take minutes."""
    from rich.console import Console

    console = Console(highlight=False, markup=False, soft_wrap=True)
    with console.status("Starting") as status:

        def show(event: "Event") -> None:
            if event.kind == "task":
                status.update(event.text)
                status.start()
            elif event.kind == "failure":
                status.stop()  # a prompt for sudo's password may follow
            else:
                prefix = change_prefix if event.kind == "change" else "note: "
                console.print(f"{event.host}: {prefix}{event.text}")

        status.stop()  # until the play begins, as Vault may prompt before
        yield show


def provision(
    lab: options.LabFile = None,
    check: Annotated[bool, typer.Option("--check", help="Only show what would change.")] = False,
    teardown: Annotated[
        bool, typer.Option("--teardown", help="Undo provisioning. Packages stay.")
    ] = False,
    duts: Annotated[
        list[str] | None,
        typer.Option(
            "--with", metavar="DUT", help="Also install ovs, l2fwd, l3fwd or l3fwd-power."
        ),
    ] = None,
    wait: options.Wait = "0s",
) -> None:
    """Install DPDK and the toolchain, build the C programs, and prepare a lab's ports and cores."""
    from pollbench.analysis.units import parse_seconds
    from pollbench.testbed.provisioning import provision as plays

    wait_s = parse_seconds(wait)
    with printing_events("would " if check else "") as show:
        changes = plays.provision(
            lab, show, check=check, teardown=teardown, wait_s=wait_s, duts=duts or ()
        )
    count = f"{len(changes)} change{'' if len(changes) == 1 else 's'}"
    print(f"{count} {'to make' if check else 'made'}." if changes else "Nothing to change.")

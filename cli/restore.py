"""`pollbench restore`."""

from pollbench.cli import options


def restore(lab: options.LabFile = None, wait: options.Wait = "0s") -> None:
    """Undo whatever a killed run left changed on the lab's hosts."""
    from pollbench.analysis.units import parse_seconds
    from pollbench.scenarios.framework.execution import load_labs
    from pollbench.testbed.hosts.rig import open_rig

    restored = []
    for pair in load_labs(lab):
        with open_rig(pair, wait_s=parse_seconds(wait), notify=print) as rig:
            restored += rig.restored
    print("\n".join(f"restored {change}" for change in restored) or "Nothing to restore.")

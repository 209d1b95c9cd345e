"""Provisions a lab, or this machine."""

import json
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pollbench.playbooks.filter_plugins import host_values
from pollbench.testbed.hosts.secret import Secret
from pollbench.testbed.parameters.kinds import Choice
from pollbench.testbed.provisioning.playbook import Event, Listener, Play, run_play

_INSTALLABLE = Choice("ovs", "l2fwd", "l3fwd", "l3fwd-power")


def read_duts(value: object) -> list[str]:
    return [str(_INSTALLABLE.parse(word)) for word in host_values.words(value)]


@contextmanager
def single_host_inventory(name: str, variables: dict[str, object]) -> Iterator[Path]:
    """For a host that Ansible reaches without SSH."""
    with tempfile.TemporaryDirectory(prefix="pollbench-") as folder:
        path = Path(folder, "inventory.json")
        hosts = {name: {"ansible_connection": "local", **variables}}
        path.write_text(json.dumps({"dut": {"hosts": hosts}, "generator": {}}))
        yield path


@contextmanager
def _play_for(
    lab_file: Path | None, playbook: str, options: list[str], wait_s: float, listen: Listener
) -> Iterator[Play]:
    if lab_file is None:
        password = Secret("sudo password: ", os.getenv("ANSIBLE_BECOME_PASS"))
        local = single_host_inventory("localhost", {"ansible_python_interpreter": sys.executable})
        with local as path:
            yield Play(path, password, None, playbook, options)
        return
    from pollbench.testbed.hosts.rig import reserved
    from pollbench.testbed.inventory import load_inventory

    inventory = load_inventory(lab_file)
    for host in inventory.hosts:
        for name, archive in host.settings.items():
            if name.endswith("_archive") and archive and not archive.is_file():
                fix = "Give a file on this machine; a relative path starts at the inventory."
                raise host.variables.mistake(f"pollbench_{name}", f"{archive} is missing", fix)
    nodes = [host.node for host in inventory.hosts if not host.node.external]
    options = [*options, "--limit", ",".join(node.name for node in nodes)]
    # Ansible would make numbers of some PCI addresses, so it gets them as they were typed.
    typed: dict[str, object] = {}
    for name in ("ports", "crypto_device"):
        by_host = {host.node.name: host.settings.get(name, []) for host in inventory.hosts}
        typed |= {
            f"__{name}": by_host,
            f"pollbench_{name}": f"{{{{ __{name}[inventory_hostname] }}}}",
        }
    options = [*options, "--extra-vars", json.dumps(typed)]
    # This also finds an unknown host key, which Ansible would prompt for.
    with reserved(nodes, wait_s, lambda text: listen(Event("note", "lab", text))):
        yield Play(lab_file, inventory.sudo_password, inventory.vault_password, playbook, options)


def provision(
    lab_file: Path | None,
    listen: Listener,
    *,
    check: bool = False,
    teardown: bool = False,
    wait_s: float = 0,
    duts: Sequence[str] = (),
) -> list[Event]:
    playbook = "teardown.yml" if teardown else "site.yml"
    also = json.dumps({"survey_also_duts": read_duts(duts)})
    options = ["--extra-vars", also, *["--check"] * check]
    with _play_for(lab_file, playbook, options, wait_s, listen) as play:
        return run_play(play, listen)

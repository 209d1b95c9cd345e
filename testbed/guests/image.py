"""The guests' disk, built once for each version of the sources."""

import fcntl
import hashlib
import shlex
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from pollbench.playbooks.filter_plugins.sources import source_hash
from pollbench.testbed.build import build_folder
from pollbench.testbed.guests import tree as trees
from pollbench.testbed.guests.tools import cache_folder, check_installed, run
from pollbench.testbed.hosts.secret import Secret
from pollbench.testbed.inventory.settings import KERNEL_MODULES
from pollbench.testbed.provisioning.playbook import Event, Listener, Play, run_play
from pollbench.testbed.provisioning.provision import single_host_inventory

# The oldest model with all that DPDK and its AES drivers need; newer ones are slower to emulate.
CPU = "Westmere"
DISK_SIZE = "4G"
HOST_KEY = "etc/ssh/ssh_host_ed25519_key.pub"


@dataclass(frozen=True)
class Image:
    disk: Path
    loader: Path
    # The private key that the guests' user accepts, and their own public key.
    key: Path
    host_key: str
    kernel_release: str = ""


def _build_natively(tree: Path, listen: Listener) -> None:
    """Runs the roles that compile against the tree, since in a guest they take many minutes.

    Provisioning checks these builds as it would any other, and redoes one that does not fit.
    """
    current = Path(build_folder(f"{tree}/home/{trees.USER}"))
    for build in set(current.parent.glob("*")) - {current}:
        shutil.rmtree(build)
    with tempfile.TemporaryDirectory(dir=cache_folder()) as folder:
        python = Path(folder, "python3")
        python.write_text(f'#!/bin/sh\nexec {shlex.join(trees.inside(tree))} python3 "$@"\n')
        python.chmod(0o700)
        variables: dict[str, object] = {
            "ansible_python_interpreter": str(python),
            "ansible_pipelining": True,
            "pollbench_march": CPU.lower(),
            "pollbench_kernel_modules": KERNEL_MODULES,
            "pollbench_kernel_release": trees.kernel_release(tree),
        }
        with single_host_inventory("image", variables) as inventory:
            options = ["--tags", "dataplane,kernel_modules"]
            run_play(Play(inventory, Secret(""), options=options), listen)
    # The builds stay. Putting the modules to use is left to the provisioning of each guest.
    trees.remove(tree, ["etc/modules-load.d/pollbench-*", "etc/udev/rules.d/*hr_sleep*"])
    run(*trees.inside(tree), "groupdel", "hr_sleep")


def _write_disk(tree: Path, disk: Path) -> None:
    # The newest stays, as another command may be about to boot it. A running guest keeps its own.
    for old in sorted(disk.parent.glob("disk-*.img"), key=lambda path: path.stat().st_mtime)[:-1]:
        old.unlink()
    draft = disk.with_name("disk.draft")
    draft.unlink(missing_ok=True)
    run(
        *("unshare", "--map-root-user", "/sbin/mke2fs", "-q", "-t", "ext4", "-m", "0"),
        # The disk is thrown away at each boot, and older GRUBs cannot read a checksum seed.
        *("-O", "^has_journal,^metadata_csum_seed", "-d", tree, draft, DISK_SIZE),
        fix=trees.NAMESPACE_FIX,
    )
    draft.rename(disk)


def _disk_for(tree: Path) -> Path:
    public_keys = [tree.with_suffix(".key.pub").read_text(), (tree / HOST_KEY).read_text()]
    parts = [*public_keys, *map(source_hash, ("dataplane", "kmod", "testbed/guests"))]
    return tree.parent / f"disk-{hashlib.sha256(' '.join(parts).encode()).hexdigest()[:12]}.img"


def build_image(listen: Listener = lambda event: None) -> Image:
    """Does only what the cache lacks."""
    check_installed()
    cache_folder().mkdir(parents=True, exist_ok=True, mode=0o700)
    tree = trees.tree_folder()
    key = tree.with_suffix(".key")
    with (cache_folder() / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not tree.exists():
            listen(Event("note", "image", f"installing Debian {trees.SUITE}, which takes minutes"))
            trees.bootstrap(tree)
        if not key.exists():
            run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "guests", "-f", key)
        disk = _disk_for(tree)
        if not disk.exists():
            trees.configure(tree, run("ssh-keygen", "-y", "-f", key))
            _build_natively(tree, listen)
            listen(Event("task", "image", "Write the disk"))
            _write_disk(tree, disk)
    host_key = (tree / HOST_KEY).read_text().split()[:2]
    loader = tree / "boot/grub/loader.img"
    return Image(disk, loader, key, " ".join(host_key), trees.kernel_release(tree))

"""Where `pollbench provision` puts the C programs on a host."""

from pollbench.playbooks.filter_plugins import sources

PLAYBOOKS = sources.SOURCE_ROOT / "playbooks"
# Below the home folder: the lab's own generators and co-runner, unpacked or linked.
TOOLS_FOLDER = ".cache/pollbench/tools"


def source_hash() -> str:
    return sources.source_hash("dataplane")


def build_folder(home: str) -> str:
    """The folder with bin/, lib/ and include/. It appears only once the build is complete."""
    return f"{home}/.cache/pollbench/builds/{source_hash()}"

"""Debian's kernels, unpacked in the user's cache without installing them."""

import lzma
import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.needs import need, need_program

FLAVOURS = {"6.1": "amd64", "6.12": "6.12-amd64"}
DRIVERS = ("virtio_pci", "virtio_net", "e1000e", "veth", "cpufreq_userspace")
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "pollbench" / "kernels"


@dataclass(frozen=True)
class Kernel:
    release: str
    root: Path

    @property
    def image(self):
        return self.root / "boot" / f"vmlinuz-{self.release}"

    @property
    def headers(self):
        return self.root / "usr/src" / f"linux-headers-{self.release}"

    @property
    def drivers(self):
        """The stock modules that a guest needs, named so that they sort in the order of loading."""
        return sorted((self.root / "drivers").iterdir())

    def make(self, folder, *arguments):
        # Without the last setting the build needs pahole and the kernel's vmlinux.
        command = ["make", "-sC", self.headers, f"M={folder}", "CONFIG_DEBUG_INFO_BTF_MODULES="]
        # The options of a make that runs the tests are not for this one.
        argv = ["env", "-u", "MAKEFLAGS", "-u", "MFLAGS", *command, *arguments]
        return subprocess.run(argv, capture_output=True, text=True)


def debian_kernel(series):
    need_program("apt-get", "apt")
    images = _dependencies(f"linux-image-{FLAVOURS[series]}", "linux-image-")
    need(images and f"-{series}." in images[0], f"apt has no Linux {series} (Debian 12 has)")
    release = images[0].removeprefix("linux-image-")
    kernel = Kernel(release, CACHE / release)
    if not kernel.root.exists():
        _unpack(kernel)
    return kernel


def _dependencies(package, prefix):
    listing = subprocess.run(["apt-cache", "depends", package], capture_output=True, text=True)
    return re.findall(rf"Depends: ({prefix}\S+)", listing.stdout)


def _unpack(kernel):
    headers = f"linux-headers-{kernel.release}"
    packages = [f"linux-image-{kernel.release}", headers]
    packages += _dependencies(headers, "linux-(?:headers|kbuild)-")
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        subprocess.run(["apt-get", "-qq", "download", *packages], cwd=folder, check=True)
        root = Path(folder) / "root"
        for package in Path(folder).glob("*.deb"):
            subprocess.run(["dpkg-deb", "-x", package, root], check=True)
        makefile = Kernel(kernel.release, root).headers / "Makefile"
        makefile.write_text(makefile.read_text().replace("/usr/src", f"{kernel.root}/usr/src"))
        _keep_drivers(root)
        root.rename(kernel.root)


def _keep_drivers(root):
    files = {path.name.split(".")[0].replace("-", "_"): path for path in root.rglob("*.ko*")}
    kept = {}

    def keep(name):
        # A driver with no file is built into the kernel.
        if name in files and name not in kept:
            data = files[name].read_bytes()
            data = lzma.decompress(data) if files[name].suffix == ".xz" else data
            for other in re.search(rb"depends=([\w,-]*)", data)[1].decode().split(","):
                keep(other.replace("-", "_"))
            kept[name] = data

    for name in DRIVERS:
        keep(name)
    (root / "drivers").mkdir()
    for position, (name, data) in enumerate(kept.items()):
        (root / "drivers" / f"{position:02}-{name}.ko").write_bytes(data)
    for folder in ("lib/modules", "usr/lib/modules"):
        shutil.rmtree(root / folder, ignore_errors=True)

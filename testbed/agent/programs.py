"""What the loader and the kernel will let a program do, and the building of a user's part."""

from __future__ import annotations

import hashlib
import os
import resource
import stat
import struct
import subprocess
import tempfile
from pathlib import Path
from typing import Any

_PT_INTERP = 3
_CAP_IPC_LOCK = 14


def _is_static(path: str) -> bool:
    """Whether it is a 64-bit ELF program that names no loader."""
    with open(path, "rb") as file:
        header = file.read(64)
        if len(header) < 64 or header[:5] != b"\x7fELF\x02":
            return False
        order = "<" if header[5] == 1 else ">"
        (offset,) = struct.unpack_from(order + "Q", header, 32)
        entry_bytes, count = struct.unpack_from(order + "HH", header, 54)
        file.seek(offset)
        kinds = [file.read(entry_bytes)[:4] for _ in range(count)]
    return struct.pack(order + "I", _PT_INTERP) not in kinds


def _gains_rights(path: str) -> bool:
    info = os.stat(path)
    if info.st_mode & stat.S_ISUID and info.st_uid != os.getuid():
        return True
    if info.st_mode & stat.S_ISGID and info.st_gid != os.getgid():
        return True
    return os.getuid() != 0 and "security.capability" in os.listxattr(path)


def why_no_preload(path: str) -> list[str]:
    """The cause and the fix if the loader would ignore LD_PRELOAD without a word; else nothing."""
    try:
        if _is_static(path):
            return [
                f"{path} is statically linked, so no library can be preloaded into it",
                "Link it without -static: DPDK may stay static, but the C library must be shared. "
                "Or build it on the pace library.",
            ]
        if _gains_rights(path):
            return [
                f"{path} gains rights as it starts, so the loader will not preload a library",
                "Run a copy without its set-id bits and file capabilities, as a user who has "
                "those rights.",
            ]
    except (OSError, ValueError):
        # A program may be executable and yet unreadable. The library makes its own checks.
        pass
    return []


def may_lock_memory(size_bytes: int) -> bool:
    limit = resource.getrlimit(resource.RLIMIT_MEMLOCK)[0]
    capabilities = Path("/proc/self/status").read_text().partition("CapEff:")[2].split()[0]
    privileged = int(capabilities, 16) >> _CAP_IPC_LOCK & 1
    return bool(privileged) or limit == resource.RLIM_INFINITY or limit >= size_bytes


def compile_part(compiler: str, home: str, name: str, shown_path: str, text: str) -> dict[str, Any]:
    """The compiler's status and output, which calls the source `shown_path`, and the library."""
    # A developer's build is installed again under the same path.
    built_ns = os.stat(f"{os.path.dirname(compiler)}/../lib/libpollbench-parts.a").st_mtime_ns
    digest = hashlib.sha256(f"{compiler} {built_ns} {text}".encode()).hexdigest()[:16]
    library = Path(home, ".cache/pollbench/parts", digest, f"{name}.so")
    if not library.exists():
        library.parent.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=library.parent.parent) as folder:
            source, made = Path(folder, f"{name}.c"), Path(folder, library.name)
            source.write_bytes(text.encode())
            done = subprocess.run([compiler, source, made], capture_output=True, check=False)
            if done.returncode:
                output = done.stderr.decode(errors="replace").replace(str(source), shown_path)
                return {"status": done.returncode, "output": output.rstrip()}
            library.parent.mkdir(exist_ok=True)
            made.replace(library)
    return {"status": 0, "library": str(library)}

"""Prerequisites of tests: a missing one skips on a user's machine and fails under CI=true."""

import os
import shutil

import pytest


def need(present, reason):
    if present:
        return
    if os.environ.get("CI") == "true":
        pytest.fail(f"missing prerequisite: {reason}")
    pytest.skip(reason)


def need_program(name, package):
    """Return the path of a program, which may be in an sbin folder that is not on PATH."""
    path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin:/sbin")
    need(path, f"{name} is not installed (apt-get install {package})")
    return path


def need_root(purpose):
    need(os.geteuid() == 0, f"root is needed to {purpose}")

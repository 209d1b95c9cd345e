import os

import pytest
from tests.needs import need, need_program, need_root


@pytest.fixture(scope="session")
def kernel_lab(quick):
    """Settings for short trials over veth."""
    need_root("make network namespaces")
    need_program("ethtool", "ethtool")
    need_program("ip", "iproute2")
    need(os.path.exists("/sys/kernel/btf/vmlinux"), "the kernel has no BTF")
    return {**quick, "rate": "2kpps", "link": "veth"}

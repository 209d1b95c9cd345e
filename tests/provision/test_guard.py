"""Which interfaces count as vital, in a network namespace with real bridges and routes."""

import subprocess

from tests.needs import need, need_program
from tests.provision.modules import run_code

UNSHARE = ["unshare", "--map-root-user", "--net", "--mount"]
NETWORK = """
PATH=$PATH:/usr/sbin:/sbin
mount -t sysfs sysfs /sys
for name in below six login back spare; do
    ip link add $name up type veth peer name $name-peer
    ip link set $name-peer up
done
ip link add bridge0 up type bridge
ip link set below master bridge0
ip address add 198.18.0.2/24 dev bridge0
ip route add default via 198.18.0.1
ip -6 route add default dev six table 7
ip address add 198.18.1.2/24 dev login
ip route add 198.19.0.0/24 dev back
ip address add 198.18.2.2/24 dev spare
exec "$@"
"""
CODE = """
from ansible.module_utils.pollbench import run_module
from ansible.module_utils.pollbench_nic import vital_interfaces
run_module({}, lambda task: task.result.update(
    vital=vital_interfaces(task, "198.19.0.9 40000 198.18.1.2 22")))
"""


def test_default_routes_and_both_ways_of_the_ssh_connection():
    need_program("ip", "iproute2")
    need(subprocess.run([*UNSHARE, "true"]).returncode == 0, "user namespaces are not allowed")
    assert run_code(CODE, {}, [*UNSHARE, "sh", "-ec", NETWORK, "sh"])["vital"] == {
        "bridge0": "the default route",
        "below": "the default route",
        "six": "the default route",
        "login": "the SSH connection",
        "back": "the SSH connection",
    }

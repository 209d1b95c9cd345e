"""The dataplane on hr_sleep, forwarding between a packet socket and the wire."""

import json

import pytest

pytestmark = [pytest.mark.guests, pytest.mark.timeout(900)]
FORWARDER = (
    "pollbench-forwarder --no-huge --no-pci --no-shconf --no-telemetry -m 128 -d /plugins "
    "--lcores 0@0,1@1,2@1,3@1 --vdev net_af_packet0,iface=virtio_net -- "
    "--nf=l2 --policy=metronome --sleep=hr_sleep --vacation-ns=500000 --ring-size=512"
)


def test_metronome_forwards_while_its_threads_sleep_in_the_module(guest):
    wire = guest.wires["virtio_net"]
    # Without an address the kernel ignores the packets, so only the dataplane can return them.
    guest.run("insmod /hr_sleep.ko; ip address flush dev virtio_net; mkfifo /tmp/requests")
    guest.run(f"{FORWARDER} 0<>/tmp/requests >/tmp/replies 2>/tmp/log & echo $! >/tmp/pid")
    try:
        guest.wait_for("[ -s /tmp/replies ]")
        assert "ready" in guest.run("cat /tmp/replies"), guest.run("cat /tmp/replies /tmp/log")
        assert wire.lost_of(200, burst=20) == 0
        guest.wait_for("grep -q hr_sleep_ioctl /proc/$(cat /tmp/pid)/task/*/stack")
    finally:
        guest.run("""printf '{"cmd":"counters"}\\n{"cmd":"stop"}\\n' 1<>/tmp/requests""")
        guest.wait_for("grep -qx 0 /sys/module/hr_sleep/refcnt")
        guest.run(f"ip address add {wire.guest_ip}/24 dev virtio_net")
        guest.link_up(wire)
    values = json.loads(guest.run("grep counters /tmp/replies"))["values"]
    assert values["rx_packets"] == values["tx_packets"] == 200
    assert values["wakeups"] >= 10


def test_asking_for_hr_sleep_without_the_module_is_an_error(guest):
    guest.run("mkfifo /tmp/silence")
    status, output = guest.attempt(f"{FORWARDER} 0<>/tmp/silence 2>/dev/null")
    assert status == 3
    assert "hr_sleep module is not loaded" in json.loads(output)["cause"]

"""The kbp module in a guest, as its users see it."""

from collections import Counter

MODES = ("kbp", "ee-kbp")
ROOT = "/sys/kernel/kbp"


class Attachment:
    def __init__(self, guest, name, cpus="1", **settings):
        self.guest, self.name = guest, name
        self.folder = f"{ROOT}/devices/{name}"
        guest.run(f"[ -d {ROOT} ] || insmod /kbp.ko; echo {name} {cpus} > {ROOT}/attach")
        for key, value in settings.items():
            self.set(key, value)

    def get(self, key):
        return self.guest.run(f"cat {self.folder}/{key}")

    def set(self, key, value):
        self.guest.run(f"echo {value} > {self.folder}/{key}")

    def wait_until_polling(self):
        self.guest.wait_for(f"grep -q polling {self.folder}/state")

    def threads(self):
        """Each thread's pid, by its queue: rx0, tx0 and so on."""
        lines = self.guest.run(f"grep -s ^kbp/{self.name}- /proc/[0-9]*/comm || true").split()
        return {line.rpartition("-")[2]: int(line.split("/")[2]) for line in lines}

    def counters(self):
        """The module's counters, and the NET_RX softirqs of all CPUs as `net_rx`."""
        # Reading on the thread's CPU waits out a poll whose packets are echoed but not yet counted.
        listing = self.guest.run(f"cd {self.folder}; taskset 2 grep -E '^[0-9]+$' *")
        pairs = (line.split(":") for line in listing.split())
        return Counter({key: int(value) for key, value in pairs}, net_rx=net_rx(self.guest))

    def growth(self, traffic):
        """What the counters gain over `traffic`, which returns the number of packets it lost."""
        before = self.counters()
        assert traffic() == 0
        return self.counters() - before


def net_rx(guest):
    return sum(map(int, guest.run("grep NET_RX /proc/softirqs").split()[1:]))


def e1000e_interrupts(guest):
    return sum(map(int, guest.run("grep e1000e-rx /proc/interrupts").split()[1:3]))


def assert_polled(attachment, wire, count=50, burst=1):
    before = e1000e_interrupts(attachment.guest)
    grown = attachment.growth(lambda: wire.lost_of(count, burst))
    # The watchdog of an idle e1000e raises interrupts, and so NET_RX unless the module has that
    # device. One may have been counted, and its softirq not yet.
    of_other_device = e1000e_interrupts(attachment.guest) - before + 1
    assert grown["packets"] == count, grown
    assert grown["net_rx"] <= (0 if wire.driver == "e1000e" else of_other_device), grown
    return grown


def assert_left_to_the_softirq(guest, wire):
    before = net_rx(guest)
    assert wire.lost_of(50) == 0
    assert net_rx(guest) - before >= 25

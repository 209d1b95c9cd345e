"""UDP traffic on a guest NIC's cable, which is a socket pair that carries Ethernet frames."""

import contextlib
import itertools
import threading

from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

PAYLOAD = slice(42, 60)
REPLY_TIMEOUT_S = 60


class Wire:
    def __init__(self, cable, index, driver):
        self.driver = driver
        self.guest_mac, self.host_mac = f"02:00:00:00:0{index}:02", f"02:00:00:00:0{index}:01"
        self.guest_ip, self.host_ip = f"198.18.{index}.2", f"198.18.{index}.1"
        self._cable = cable
        self._cable.settimeout(REPLY_TIMEOUT_S)
        self._numbers = itertools.count()
        frame = Ether(src=self.host_mac, dst=self.guest_mac)
        frame /= IP(src=self.host_ip, dst=self.guest_ip) / UDP(sport=1024, dport=7, chksum=0)
        self._header = bytes(frame / bytes(18))[: PAYLOAD.start]

    def close(self):
        self._cable.close()

    def send(self, count):
        payloads = [b"%18d" % next(self._numbers) for _ in range(count)]
        for payload in payloads:
            self._cable.send(self._header + payload)
        return set(payloads)

    def collect(self, awaited):
        """Wait for the echoes of these payloads, and return how many never came."""
        with contextlib.suppress(TimeoutError):
            while awaited:
                awaited.discard(self._cable.recv(2048)[PAYLOAD])
        return len(awaited)

    def lost_of(self, count, burst=1):
        """Echo `count` packets a burst at a time, stopping at the first loss."""
        losses = (self.collect(self.send(burst)) for _ in range(count // burst))
        return next(filter(None, losses), 0)

    @contextlib.contextmanager
    def lossless_traffic(self, burst):
        """Keep echoing while the body runs, and then fail if any packet was lost."""
        stop = threading.Event()
        losses = []

        def echo():
            while not stop.is_set():
                losses.append(self.lost_of(burst, burst))

        thread = threading.Thread(target=echo)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
        assert losses and sum(losses) == 0

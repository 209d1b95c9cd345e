"""Drives one of the C programs over its control channel, on virtual ports."""

import json
import os
import select
import struct
import subprocess
import tempfile
import time

TIMEOUT_S = 30


def eal(*vdevs, workers=1, megabytes=256):
    """Return EAL arguments that spread the workers over this machine's CPUs, last one first."""
    cpus = sorted(os.sched_getaffinity(0), reverse=True)
    lcores = [f"0@{cpus[0]}"] + [f"{i + 1}@{cpus[i % len(cpus)]}" for i in range(workers)]
    common = ["--no-huge", "--no-pci", "--no-shconf", "--no-telemetry", "-m", str(megabytes)]
    return [*common, "--lcores", ",".join(lcores), *(f"--vdev={vdev}" for vdev in vdevs)]


def write_pcap(path, frames):
    header = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1)
    records = (struct.pack("<4I", 0, 0, len(frame), len(frame)) + frame for frame in frames)
    path.write_bytes(header + b"".join(records))
    return path


def read_pcap(path):
    data, offset, frames = path.read_bytes(), 24, []
    while offset < len(data):
        (length,) = struct.unpack_from("<I", data, offset + 8)
        frames.append(data[offset + 16 : offset + 16 + length])
        offset += 16 + length
    return frames


class Program:
    """A running program. `first` is its first message: `ready` or `error`."""

    def __init__(self, path, eal_arguments, *options, **popen_arguments):
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._unread = b""
        self.process = subprocess.Popen(
            [path, *options] if eal_arguments is None else [path, *eal_arguments, "--", *options],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            bufsize=0,
            **popen_arguments,
        )

    def __enter__(self):
        try:
            self.first = self.receive()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.stdin.close()
        try:
            self.process.wait(TIMEOUT_S)
        finally:
            self.process.kill()
            self.process.stdout.close()
            self._log.close()

    def log(self):
        return os.pread(self._log.fileno(), 1 << 20, 0).decode(errors="replace")

    def receive(self):
        while b"\n" not in self._unread:
            assert select.select([self.process.stdout], [], [], TIMEOUT_S)[0], self.log()
            chunk = self.process.stdout.read(1 << 16)
            assert chunk, f"exit status {self.process.wait()}\n{self.log()}"
            self._unread += chunk
        line, self._unread = self._unread.split(b"\n", 1)
        return json.loads(line)

    def request(self, cmd, **fields):
        assert self.first["event"] == "ready", f"{self.first}\n{self.log()}"
        self.process.stdin.write(json.dumps({"cmd": cmd, **fields}).encode() + b"\n")
        return self.receive()

    def counters_when(self, condition):
        """Return counters whose values meet the condition.

        A reply is no snapshot: in the first to meet it, other counters may be older.
        """
        deadline = time.monotonic() + TIMEOUT_S
        for _ in range(2):
            while not condition((counters := self.request("counters"))["values"]):
                assert time.monotonic() < deadline, counters["values"]
                time.sleep(0.01)
        return counters

    def stop(self):
        assert self.request("stop")["event"] == "stop"
        assert self.process.wait(TIMEOUT_S) == 0, self.log()

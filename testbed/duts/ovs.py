"""The distribution's Open vSwitch with DPDK, with a database of its own and no service."""

import json
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from pollbench.analysis.errors import InputError, LabError
from pollbench.analysis.store.records import Readings
from pollbench.testbed import eal
from pollbench.testbed.agent import files, processes
from pollbench.testbed.build import TOOLS_FOLDER
from pollbench.testbed.duts import calibration, external
from pollbench.testbed.hosts.connection import ConnectionLostError
from pollbench.testbed.hosts.host import Host
from pollbench.testbed.hosts.process import Command, Process
from pollbench.testbed.hosts.rig import Rig
from pollbench.testbed.lab import Lab
from pollbench.testbed.parameters.kinds import Time
from pollbench.testbed.parameters.point import Param, Point
from pollbench.testbed.parameters.traits import Trait
from pollbench.testbed.parts import Dut, DutKind, End, Link

# Where each file may be, below the unpacked packages or below /.
_PLACES = {
    "ovs-vswitchd": ("usr/lib/openvswitch-switch-dpdk/ovs-vswitchd-dpdk", "usr/sbin/ovs-vswitchd"),
    "ovsdb-server": ("usr/sbin/ovsdb-server",),
    "schema": ("usr/share/openvswitch/vswitch.ovsschema",),
    **{name: (f"usr/bin/{name}",) for name in ("ovsdb-tool", "ovs-vsctl", "ovs-ofctl")},
}
_MEMORY_MB, _MOST_DESCRIPTORS = 2048, 4096
_START_DEADLINE_S, _POLL_S = 30, 0.02


def _find(host: Host, name: str) -> str:
    roots = (f"{host.home}/{TOOLS_FOLDER}/ovs", "")
    for path in (f"{root}/{place}" for place in _PLACES[name] for root in roots):
        if host.call(files.exists, path):
            return path
    cause = f"{host.name}: Open vSwitch with DPDK is not installed ({name} is missing)"
    raise LabError(cause, "Run `pollbench provision --with ovs`, with the same --lab.")


def _port(end: End, point: Point, number: int, device: str) -> list[str]:
    if point.has("link", Trait.DUT_FIRST):
        socket = re.sub(r".*iface=|,.*", "", device.partition(",")[2])
        kind, options = "dpdkvhostuserclient", {"vhost-server-path": socket}
    else:
        slots = min(point.integer("ring_size"), _MOST_DESCRIPTORS)
        kind, options = "dpdk", {"dpdk-devargs": device, "n_rxq": point.text("queues")}
        options |= {"n_rxq_desc": str(slots), "n_txq_desc": str(slots)}
    own = [f"type={kind}", f"ofport_request={number + 1}"]
    own += [f"options:{key}={json.dumps(value)}" for key, value in options.items()]
    own += [f"mtu_request={eal.mtu(point)}"] * eal.is_jumbo(point)
    return ["--", "add-port", "br0", f"p{number}", "--", "set", "interface", f"p{number}", *own]


def _configuration(end: End, point: Point, cpus: Sequence[int]) -> list[str]:
    # Without --legacy-mem it adds --in-memory, which DPDK refuses beside --no-huge.
    memory = [*eal.memory(end, _MEMORY_MB), *(() if end.hugepages else ["--legacy-mem"])]
    pci = [word for word in end.devices if not word.startswith("--vdev")]
    sleep_us = str(round(point.seconds("ovs_max_sleep") * 1e6))
    settings = {
        "dpdk-init": "true",
        "dpdk-extra": " ".join([*memory, *pci]),
        "dpdk-lcore-mask": f"{1 << cpus[0]:#x}",
        "pmd-cpu-mask": f"{sum(1 << cpu for cpu in set(cpus)):#x}",
        "per-port-memory": "true",
        # It was renamed after 3.1.
        "pmd-maxsleep": sleep_us,
        "pmd-sleep-max": sleep_us,
    }
    words = ["init", "--", "set", "Open_vSwitch", "."]
    words += [f"other_config:{key}={json.dumps(value)}" for key, value in settings.items()]
    words += [
        "--",
        "add-br",
        "br0",
        "--",
        "set",
        "bridge",
        "br0",
        "datapath_type=netdev",
        "fail_mode=secure",
    ]
    ports = (_port(end, point, *each) for each in enumerate(eal.port_devices(end)))
    return words + [word for port in ports for word in port]


class _Switch:
    def __init__(self, rig: Rig, host: Host, folder: str) -> None:
        self._rig, self._host, self._tx_drops = rig, host, 0
        self.environment = {f"OVS_{name}DIR": folder for name in ("RUN", "DB", "LOG", "SYSCONF")}

    def ask(self, tool: str, *words: str, of: Process | None = None) -> str:
        """With `of`, it is tried again while that process starts."""
        until_s = time.monotonic() + self._rig.deadline_s(_START_DEADLINE_S)
        argv = [_find(self._host, tool), *words]
        while (done := self._host.call(processes.run, argv, _START_DEADLINE_S, self.environment))[
            "status"
        ] != 0:
            if of is None or time.monotonic() > until_s:
                raise LabError(f"{tool} failed: {done['stderr'].strip()}", "See logs/dut.log.")
            of.wait(_POLL_S)
            of.check_alive()
        return str(done["stdout"])

    def tx_drops(self) -> Readings:
        """Since the last trial. A vhost-user port is no ethdev, so telemetry does not show it."""
        counts = re.findall(r"tx pkts=.*?drop=(\d+)", self.ask("ovs-ofctl", "dump-ports", "br0"))
        before, self._tx_drops = self._tx_drops, sum(map(int, counts))
        return Readings({"dut_drops_tx_full": self._tx_drops - before})


def _remove(host: Host, folder: str) -> None:
    with suppress(ConnectionLostError):
        host.call(files.remove_folder, folder)


@contextmanager
def _start(rig: Rig, link: Link, point: Point, _: Sequence[str]) -> Iterator[Dut]:
    end, cpus = link.dut, eal.dut_worker_cpus(rig.lab, point)
    host, folder = end.host, f"{end.host.scratch}/ovs"
    switch = _Switch(rig, host, folder)
    with ExitStack() as stack:
        host.call(files.make_folder, folder)
        stack.callback(_remove, host, folder)
        switch.ask("ovsdb-tool", "create", f"{folder}/conf.db", _find(host, "schema"))
        argv = [
            _find(host, "ovsdb-server"),
            f"{folder}/conf.db",
            f"--remote=punix:{folder}/db.sock",
        ]
        command = Command(
            [*argv, "-vsyslog:off"], switch.environment, talks=False, stop_signal=external.TERMINATE
        )
        database = stack.enter_context(host.start("OVS database", command))
        switch.ask("ovs-vsctl", "--no-wait", *_configuration(end, point, cpus), of=database)
        # It makes tap devices that would outlive it, so it gets a namespace if the link has none.
        apart = (
            () if end.launcher else ("unshare", "--net", *["--map-root-user"] * (not host.is_root))
        )
        argv = [*apart, _find(host, "ovs-vswitchd"), f"unix:{folder}/db.sock", "-vsyslog:off"]
        dut = stack.enter_context(
            external.running(rig, link, point, argv, switch.environment, external.TERMINATE)
        )
        for port in range(end.port_count):
            out = (port ^ 1) + 1 if end.port_count > 1 else "in_port"
            switch.ask(
                "ovs-ofctl", "add-flow", "br0", f"in_port={port + 1},actions={out}", of=dut.process
            )
        if error := switch.ask(
            "ovs-vsctl", "--bare", "--columns=error", "list", "interface"
        ).strip():
            raise dut.process.failure(f"could not add a port: {error}")
        dut.facts["dut_version"] = switch.ask("ovs-vsctl", "--version").split("\n")[0].split()[-1]
        if point.has("link", Trait.DUT_FIRST):
            dut.own_counters = switch.tx_drops
        yield dut


def _validate(lab: Lab, point: Point) -> None:
    if 0 < point.seconds("ovs_max_sleep") < 1e-6:
        raise InputError("ovs_max_sleep counts whole microseconds", "Give 0, or 1us or more.")
    calibration.validate(point)


def _needs(rig: Rig, point: Point) -> list[str]:
    program, *_ = [_find(rig.dut, name) for name in _PLACES]
    return external.program_needs(rig, point, program)


_SLEEP = "the most that its own load-based sleep grows to; above 0 it takes the place of `policy`"
KIND = DutKind(
    help="Open vSwitch with DPDK",
    traits=(Trait.TAKES_POLICY, Trait.VHOST_BACK_END),
    parameters=[Param("ovs_max_sleep", Time("0s", "10ms"), "0s", _SLEEP, "dut")],
    voids={"policy": lambda point: point.seconds("ovs_max_sleep") > 0},
    defaults={"ring_size": _MOST_DESCRIPTORS},
    rank=7,
    start=_start,
    validate=_validate,
    needs=_needs,
    caveats=calibration.caveats,
    links=("cable", "vhost", "virtio"),
)

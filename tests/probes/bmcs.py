"""BMCs on loopback: OpenIPMI's simulator, a DCMI responder for ipmitool, and a Redfish service."""

import base64
import json
import socket
import socketserver
import ssl
import struct
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.needs import need_program
from tests.waiting import wait_until

USER, PASSWORD = "bench", "s3cr3t-$x"
_LAN = """\
name "bmc"
set_working_mc 0x20
startlan 1
 addr 127.0.0.1 {port}
 priv_limit admin
 allowed_auths_admin md5
 guid 00112233445566778899aabbccddeeff
endlan
user 2 true "{user}" "{password}" admin 10 md5
"""


def _is_bound(port):
    return f"0100007F:{port:04X} " in Path("/proc/net/udp").read_text()


@contextmanager
def simulator(folder, port=None):
    """Its sensor "Pwr Consumption" reads the file `watts`, and "PS2 Power In" is dead."""
    need_program("ipmitool", "ipmitool")
    program = need_program("ipmi_sim", "openipmi")
    with socket.socket(type=socket.SOCK_DGRAM) as free:
        free.bind(("127.0.0.1", port or 0))
        port = free.getsockname()[1]
    (folder / "state").mkdir(parents=True)
    (folder / "watts").write_text("154\n")
    (folder / "lan.conf").write_text(_LAN.format(port=port, user=USER, password=PASSWORD))
    emulation = Path(__file__).with_name("bmc.emu")
    argv = [program, "-c", "lan.conf", "-f", emulation, "-s", "state", "-n"]
    with subprocess.Popen(argv, cwd=folder, stdin=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: _is_bound(port), "the simulator listens")
            login = {"user": USER, "password": PASSWORD}
            yield {"address": f"127.0.0.1:{port}", "sensor": "Pwr Consumption", **login}
        finally:
            process.kill()


@contextmanager
def _serving(server):
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    with server:
        try:
            yield server
        finally:
            server.shutdown()


class _Dcmi(socketserver.StreamRequestHandler):
    """Speaks the protocol of ipmitool's `dummy` interface. It hangs while `watts` is None."""

    def handle(self):
        while header := self.rfile.read(16):
            function, _, command, _, length = struct.unpack_from("BBBBH", header)
            code, data = 0xC1, b""
            if (function, command, self.rfile.read(length)) == (0x2C, 2, b"\xdc\1\0\0"):
                if self.server.watts is None:
                    continue
                code = 0
                data = struct.pack("<B4HIIB", 0xDC, self.server.watts, 38, 999, 102, 0, 1000, 0x40)
            if function != 0x3F:
                reply = struct.pack("5BiP", function + 1, command, 0, 0, code, len(data), 0)
                self.wfile.write(reply + data)


@contextmanager
def dcmi_in_band(folder, monkeypatch):
    """Puts an `ipmitool` on PATH that is the real one, with a socket in place of /dev/ipmi0."""
    real, wrapper = need_program("ipmitool", "ipmitool"), folder / "ipmitool"
    wrapper.write_text(f'#!/bin/sh\nshift 2\nexec {real} -I dummy "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=":")
    monkeypatch.setenv("IPMI_DUMMY_SOCK", "socket")
    monkeypatch.chdir(folder)
    monkeypatch.setattr("pollbench.testbed.agent.meters.ipmi.DEVICES", [str(wrapper)])
    with _serving(socketserver.ThreadingUnixStreamServer("socket", _Dcmi)) as server:
        yield server


class _Redfish(BaseHTTPRequestHandler):
    """A resource is a document, a status, or a function to call first."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.requests.append(self.path)
        login = f"Basic {base64.b64encode(f'{USER}:{PASSWORD}'.encode()).decode()}"
        found = self.server.resources.get(self.path.removeprefix("/redfish/v1/"), 404)
        found = found() if callable(found) else found
        found = found if self.headers["Authorization"] == login else 401
        body = found if isinstance(found, bytes) else json.dumps(found).encode()
        self.send_response(found if isinstance(found, int) else 200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Location", f"{self.path}/" if found == 308 else "/elsewhere")
        self.end_headers()
        self.wfile.write(body)
        self.close_connection = self.server.hangs_up

    def log_message(self, *_):
        pass


def chassis(*names):
    return {"Members": [{"@odata.id": f"/redfish/v1/Chassis/{name}"} for name in names]}


def power(watts):
    metrics = {"AverageConsumedWatts": 999}
    return {"PowerControl": [{"PowerConsumedWatts": watts, "PowerMetrics": metrics}]}


def make_certificate(path):
    """Self-signed, for a name that is not the BMC's address, as BMCs come."""
    argv = [need_program("openssl", "openssl"), "req", "-x509", "-nodes", "-subj", "/CN=idrac"]
    argv += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    subprocess.run([*argv, "-keyout", f"{path}.key", "-out", path], check=True, capture_output=True)
    return path


@contextmanager
def redfish(resources, certificate=None):
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Redfish)
    server.resources, server.requests, server.hangs_up = resources, [], False
    server.handle_error = lambda *_: None
    address = f"127.0.0.1:{server.server_port}"
    if certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, f"{certificate}.key")
        server.socket = context.wrap_socket(server.socket, server_side=True)
    server.bmc = {"protocol": "redfish", "user": USER, "password": PASSWORD}
    server.bmc["address"] = address if certificate else f"http://{address}"
    with _serving(server):
        yield server

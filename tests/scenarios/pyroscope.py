"""Stands in for Pyroscope on loopback: applies its default checks, and has pprof read each push."""

import gzip
import http.server
import sys
import tempfile
import threading
import time
from dataclasses import dataclass

from readers import Pprof

PATH = "/push.v1.PusherService/Push"


def fields(message, number):
    """The values of a field, in a protocol buffer whose fields all have a length."""
    at = 0
    while at < len(message):
        key, length, shift = message[at], 0, 0
        assert key & 7 == 2
        while not shift or message[at] & 0x80:
            at += 1
            length |= (message[at] & 0x7F) << shift
            shift += 7
        at += 1 + length
        if key >> 3 == number:
            yield message[at - length : at]


@dataclass
class Push:
    headers: dict
    body: bytes
    at_s: float
    status: int = 200

    def __post_init__(self):
        (series,) = fields(self.body, 1)
        pairs = [(*fields(label, 1), *fields(label, 2)) for label in fields(series, 1)]
        self.labels = {name.decode(): value.decode() for name, value in pairs}
        (sample,) = fields(series, 2)
        (self.pprof,) = fields(sample, 1)
        assert len(self.labels) == len(pairs) <= 30 and self.labels["service_name"]
        assert all(len(value) <= 2048 for _, value in pairs)
        assert len(gzip.decompress(self.pprof)) < 2 << 20, "beyond the rate limit's burst"

    def read(self):
        with tempfile.NamedTemporaryFile() as file:
            file.write(self.pprof)
            file.flush()
            self.profile = Pprof.read(file.name)
        assert len(self.profile.samples) <= 16000 and "-" not in "".join(self.profile.types)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        server = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        assert self.path == server.prefix + PATH
        assert self.headers["Content-Type"] == "application/proto"
        push = Push(dict(self.headers), body, time.monotonic())
        push.status, headers, text = server.answer(push)
        if push.status == 200:
            push.read()
        server.pushes.append(push)
        self.send_response(push.status)
        for header in ({"Content-Length": len(text)} | headers).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(text)

    def log_message(self, *arguments):
        pass


def accept(push):
    return 200, {}, b""


class Server(http.server.ThreadingHTTPServer):
    """It holds its port from the start, and refuses connections until listen()."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server_bind()
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.prefix = ""
        self.answer = accept
        self.pushes, self.faults = [], []
        self.thread = threading.Thread(target=self.serve_forever, args=(0.02,))

    def listen(self):
        self.server_activate()
        self.thread.start()

    def handle_error(self, request, address):
        fault = sys.exception()
        if not isinstance(fault, OSError):
            self.faults.append(fault)

    def close(self):
        if self.thread.is_alive():
            self.shutdown()
        self.server_close()

    def taken(self, **labels):
        return [p for p in self.pushes if p.status == 200 and labels.items() <= p.labels.items()]

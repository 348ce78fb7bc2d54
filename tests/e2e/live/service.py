"""A service measured by the Prometheus client for Python, under names of its own.

It listens on the first port given, calls the second, and fails when that call fails. Several may share the first port,
as workers do. With --on-signal, it listens only after SIGUSR1. GET /become/STATE makes it `failing`, `hanging` or `frozen`.
"""

import itertools
import re
import signal
import sys
import threading
import time
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import Counter, Histogram, generate_latest

REQUESTS = Counter("shop_requests", "Requests.", ["org", "route", "status", "outcome"])
LATENCY = Histogram("shop_latency_seconds", "Latency.", ["org"])
# Braces, commas and quotes in a label are what a careless parser drops.
ROUTE = '/items/{id},"all"'
# As Micrometer names them.
OUTCOMES = {2: "SUCCESS", 4: "CLIENT_ERROR", 5: "SERVER_ERROR"}
NUMBERS = itertools.count()


class Server(ThreadingHTTPServer):
    allow_reuse_port = True
    request_queue_size = 128


class Handler(BaseHTTPRequestHandler):
    state = "healthy"

    def do_GET(self) -> None:
        if self.path.startswith("/become/"):
            Handler.state = self.path.removeprefix("/become/")
            return self.reply(200, b"")
        if self.path == "/metrics":
            page = generate_latest()
            if self.state == "frozen":
                page = re.sub(rb"(?m)^shop_.*", rb"\g<0> 1700000000000", page)
            return self.reply(200, page)
        if self.path == "/health":
            return self.reply(503, b"") if self.state == "hanging" else self.reply(200, b'{"status": "UP"}')
        if self.state == "hanging" and next(NUMBERS) % 5 < 3:
            threading.Event().wait()
        tenant, start = self.headers["x-tenant"], time.monotonic()
        status = 404 if self.path != "/" else 500 if self.state == "failing" else self.call(tenant)
        REQUESTS.labels(tenant, ROUTE, status, OUTCOMES[status // 100]).inc()
        LATENCY.labels(tenant).observe(time.monotonic() - start)
        self.reply(status, b"item")

    def call(self, tenant: str) -> int:
        call = HTTPConnection("127.0.0.1", int(sys.argv[2]), timeout=10)
        call.request("GET", "/", headers={"x-tenant": tenant})
        status = call.getresponse().status
        call.close()
        return status

    def reply(self, status: int, body: bytes) -> None:
        self.send_response_only(status)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if "--on-signal" in sys.argv:
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})
    print("ready", flush=True)
    signal.sigwait({signal.SIGUSR1})
server = Server(("127.0.0.1", int(sys.argv[1])), Handler)
print("ready", flush=True)
server.serve_forever()

"""A WSGI shop for several workers. POST /pay charges a new order in Redis, and tries again if it hears nothing.

The planted bug is that a charge is an INCR, so a retry after a lost reply charges twice. IDEMPOTENT=1 mends it.
"""

import os
import time
import uuid
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIEnvironment

import redis
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, make_wsgi_app, multiprocess

ATTEMPTS = 4
STORE = redis.Redis(host="127.0.0.1", port=int(os.environ["REDIS_PORT"]), socket_timeout=0.3)

REQUESTS = Counter("shop_requests_total", "Finished requests.", ["status"])
DURATION = Histogram("shop_request_duration_seconds", "Time to answer.")
IN_FLIGHT = Gauge("shop_requests_in_flight", "Unfinished requests.", multiprocess_mode="livesum")
ORDERS = Counter("shop_orders_total", "Paid orders, by how often they were charged.", ["charged"])
for label in ("once", "again"):
    ORDERS.labels(label)

ALL_WORKERS = CollectorRegistry()
multiprocess.MultiProcessCollector(ALL_WORKERS)
METRICS = make_wsgi_app(ALL_WORKERS)


def ask(*command: str) -> int | bytes:
    for _ in range(ATTEMPTS - 1):
        try:
            return STORE.execute_command(*command)
        except (redis.TimeoutError, redis.ConnectionError):
            pass
    return STORE.execute_command(*command)


def pay() -> int:
    order = str(uuid.uuid4())
    try:
        ask(*(["SET", order, "1"] if os.environ.get("IDEMPOTENT") else ["INCR", order]))
        ORDERS.labels("once" if int(ask("GET", order)) == 1 else "again").inc()
    except redis.RedisError:
        return 503
    return 200


def app(request: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
    if request["PATH_INFO"] == "/metrics":
        return METRICS(request, respond)
    start = time.monotonic()
    with IN_FLIGHT.track_inprogress():
        status = pay()
    REQUESTS.labels(status).inc()
    DURATION.observe(time.monotonic() - start)
    respond(f"{status} Paid", [("content-length", "0")])
    return []

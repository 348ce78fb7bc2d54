"""Makes 1,200 operations in a minute, on each server in turn, and checks every answer."""

import http.client
import socket
import sys
import time
from typing import Callable

Operation = Callable[[int], None]


def redis(host: str) -> Operation:
    connection = socket.create_connection((host, 6379))

    def operate(_number: int) -> None:
        connection.sendall(b"INCR count\r\n")
        assert connection.recv(100).startswith(b":")

    return operate


def over_http(host: str, port: int, paths: list[str]) -> Operation:
    connection = http.client.HTTPConnection(host, port)

    def operate(number: int) -> None:
        connection.request("POST", paths[number % len(paths)], b'{"key": "YQ==", "value": "Yg=="}')
        response = connection.getresponse()
        assert response.status == 200 and response.read()

    return operate


def connect(kind: str, host: str) -> Operation:
    if kind == "redis":
        return redis(host)
    if kind == "etcd":
        return over_http(host, 2379, ["/v3/kv/put", "/v3/kv/range"])
    return over_http(host, 8080, ["/"])


servers = [connect(sys.argv[1], host) for host in sys.argv[2:]]
start = time.monotonic()
for number in range(1200):
    servers[number % len(servers)](number)
    time.sleep(max(0, start + (number + 1) / 20 - time.monotonic()))

"""Adds numbers to a Redis set, and then reads it: redis_client.py SECONDS HOST [SETTLE_SECONDS]

If HOST is a Sentinel, the client asks it for the primary whenever it needs a connection.
"""

import socket
import sys
import time
from io import BufferedRWPair

from history import fill_set, read_set

HOST = sys.argv[2]
connection: BufferedRWPair | None = None


def connect(host: str, port: int) -> BufferedRWPair:
    return socket.create_connection((host, port), timeout=1).makefile("rwb")


def reply(stream: BufferedRWPair) -> list[str]:
    line = stream.readline().decode().strip()
    if not line or line.startswith("-"):
        raise OSError(line or "the connection closed")
    if line.startswith("*"):
        return [word for _ in range(int(line[1:])) for word in reply(stream)]
    return [stream.readline().decode().strip() if line.startswith("$") else line[1:]]


def ask(stream: BufferedRWPair, command: str) -> list[str]:
    stream.write(f"{command}\r\n".encode())
    stream.flush()
    return reply(stream)


def primary() -> BufferedRWPair:
    if not HOST.startswith("sentinel"):
        return connect(HOST, 6379)
    host, port = ask(connect(HOST, 26379), "SENTINEL get-master-addr-by-name main")
    return connect(host, int(port))


def call(command: str) -> list[str]:
    """Keeps its connection until that fails, as client libraries do."""
    global connection
    stream, connection = connection or primary(), None
    words = ask(stream, command)
    connection = stream
    return words


fill_set(float(sys.argv[1]), lambda value: call(f"SADD numbers {value}"))
if len(sys.argv) > 3:
    time.sleep(float(sys.argv[3]))
    connection = None
read_set(lambda: [int(word) for word in call("SMEMBERS numbers")])

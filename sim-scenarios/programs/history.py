"""Records a client's operations, for the scenario's [check]."""

import json
import os
import socket
import time
from collections.abc import Callable

FILE = open(os.environ["SIMDRILL_HISTORY"], "a", buffering=1)
PROCESS = socket.gethostname()


def record(kind: str, operation: str, value: object) -> None:
    event = {"process": PROCESS, "type": kind, "f": operation, "value": value}
    FILE.write(json.dumps(event) + "\n")


def attempt(operation: str, value: object, perform: Callable[[], object]) -> bool:
    """Records one try at an operation. `perform` returns what a read saw, or raises OSError."""
    record("invoke", operation, value)
    try:
        result = perform()
    except OSError as error:
        print(operation, value, "got no answer:", error)
        record("info", operation, value)  # It may have taken effect, or may yet.
        return False
    record("ok", operation, result if operation == "read" else value)
    return True


def fill_set(seconds: float, add: Callable[[int], object]) -> None:
    """Adds 1, 2, 3 and so on, twenty times a second."""
    end, value = time.monotonic() + seconds, 0
    while (began := time.monotonic()) < end:
        value += 1
        attempt("add", value, lambda: add(value))
        time.sleep(max(0, began + 0.05 - time.monotonic()))


def read_set(read: Callable[[], list[int]]) -> None:
    """Makes the final read, and exits with an error if a minute of tries is not enough."""
    end = time.monotonic() + 60
    while not attempt("read", None, read):
        if time.monotonic() > end:
            raise SystemExit("the final read never succeeded")
        time.sleep(0.5)

"""What the tests of live drills on other people's programs share. SIMDRILL is the command under test."""

import io
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[3]
TESTS_AT_ONCE = 5
TICK = 0.02
STALL_MIN = 0.15
REPEATS_MAX = 2
# A busy machine's latency and goodput wander, and these tests are not about recovery.
LENIENT = 'within = "30s", p99_within = 1000, errors_within = "20%", goodput_within = "100%"'


def get(port: int, path: str = "/", tenant: str = "public", method: str = "GET") -> tuple[int, str]:
    """The status and the body. The status is 0 if there was no reply."""
    connection = HTTPConnection("127.0.0.1", port, timeout=10)
    try:
        connection.request(method, path, headers={"x-tenant": tenant})
        response = connection.getresponse()
        return response.status, response.read().decode()
    except (OSError, HTTPException):
        return 0, ""
    finally:
        connection.close()


def wait_until(condition: Callable[[], bool]) -> None:
    limit = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < limit, "it never happened"
        time.sleep(0.05)


def verdicts(record: dict[str, Any]) -> list[str]:
    return [finding["verdict"] for finding in record["hypotheses"]]


def manual(page: str, ports: dict[str, int]) -> list[str]:
    """The blocks of a page in docs/, with these ports in place of its own."""
    blocks = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    return [re.sub(r"\b\d{4}\b", lambda port: str(ports.get(port[0], port[0])), block) for block in blocks]


class Case(unittest.TestCase):
    def setUp(self) -> None:
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.directory / "simdrill").symlink_to(os.environ["SIMDRILL"])
        path = f"{self.directory}:{os.environ['PATH']}"
        self.environment = {**os.environ, "SIMDRILL_TOKEN": "a-secret-for-the-stack", "PATH": path}

    def reserve_port(self) -> int:
        """A port that the system gives to nobody else during the test, and that a server can still bind."""
        holder = self.enterContext(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return int(holder.getsockname()[1])

    def start(self, *command: str, errors: str = "others.err") -> "subprocess.Popen[str]":
        with (self.directory / errors).open("a") as stderr:
            process = subprocess.Popen(
                command, cwd=self.directory, env=self.environment, stdout=subprocess.PIPE, stderr=stderr, text=True
            )
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process


def time_lost_when_busy() -> float:
    """How much of 0.3 s a thread with work to do is kept waiting. A scheduler still wakes a timer promptly when it starves one."""
    start, worked = time.monotonic(), time.process_time()
    while time.monotonic() - start < 2 * STALL_MIN:
        pass
    return time.monotonic() - start - (time.process_time() - worked)


def passes(case: type[unittest.TestCase], name: str) -> bool:
    """A drill on a machine that stalls is rightly stopped, so only then is a failed test run again."""
    for repeats in range(REPEATS_MAX + 1):
        report, ended, stalls = io.StringIO(), threading.Event(), [0.0]

        def watch() -> None:
            start = time.monotonic()
            while not ended.wait(TICK):
                stalls.append(time.monotonic() - start - TICK)
                start = time.monotonic()

        timer = threading.Thread(target=watch)
        timer.start()
        passed = unittest.TextTestRunner(report).run(case(name)).wasSuccessful()
        ended.set()
        timer.join()
        stalls.append(0 if passed else time_lost_when_busy())
        print(f"{case.__name__}.{name} ... {'ok' if passed else report.getvalue()}", flush=True)
        if passed or max(stalls) < STALL_MIN or repeats == REPEATS_MAX:
            break
        print(f"the machine stalled for {max(stalls):.2f} s, so {name} runs again", flush=True)
    return passed


def main(*cases: type[unittest.TestCase]) -> None:
    """A drill mostly waits, so the tests of a case run side by side. Arguments choose tests by a part of their name."""
    results: list[bool] = []
    for case in cases:
        names = unittest.defaultTestLoader.getTestCaseNames(case)
        chosen = [name for name in names if any(part in name for part in sys.argv[1:] or [""])]
        with ThreadPoolExecutor(TESTS_AT_ONCE) as pool:
            results += pool.map(lambda name: passes(case, name), chosen)
    sys.exit(0 if results and all(results) else 1)

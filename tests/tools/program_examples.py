#!/usr/bin/env python3
"""Holds each example in sim-scenarios/programs to what its comment says, with the real programs.

Usage: program_examples.py SIMDRILL [UNITTEST ARGUMENTS]
SEEDS is the size of a sweep that must pass, and RUNS the number of runs that must give one digest.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

EXAMPLES = Path(__file__).resolve().parents[2] / "sim-scenarios/programs"
SEEDS = int(os.environ.get("SEEDS", "4"))
RUNS = int(os.environ.get("RUNS", "2"))
NOBODY = 65534


class Examples(unittest.TestCase):
    binary: Path

    def setUp(self) -> None:
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def simdrill(self, *arguments: object, user: int | None = None) -> Any:
        command = [str(word) for word in (self.binary, *arguments, "--json")]
        environment = os.environ | {"PATH": "/usr/bin:/bin"}
        ran = subprocess.run(
            command, cwd=self.directory, env=environment, user=user, group=user, capture_output=True, text=True
        )
        self.assertIn(ran.returncode, (0, 1, 3), ran.stdout + ran.stderr)
        return json.loads(ran.stdout)

    def passes(self, name: str, seeds: int) -> None:
        result = self.simdrill("sweep", EXAMPLES / name, "--seeds", f"0..{seeds}", "--shrink-runs", 0)
        self.assertEqual(result["outcome"], "passed", result)

    def finds(self, name: str, seeds: str, message: str) -> list[str]:
        """Asserts that a sweep fails and that its failure replays. Gives the faults that are left."""
        result = self.simdrill("sweep", EXAMPLES / name, "--seeds", seeds)
        self.assertEqual(result["outcome"], "failed", result)
        failure = result["first_failure"]
        self.assertRegex(failure["message"], message)
        replayed = self.simdrill("replay", failure["replay"])
        self.assertEqual((replayed["exact"], replayed["failure"]["message"]), (True, failure["message"]))
        return list(failure["faults"])

    def test_redis_loses_nothing_if_it_always_syncs_or_is_only_killed(self) -> None:
        self.passes("redis-always.toml", SEEDS)
        self.passes("redis-everysec-kill.toml", SEEDS)

    def test_redis_that_syncs_once_a_second_loses_writes_in_a_crash(self) -> None:
        faults = self.finds("redis-everysec-crash.toml", "0..4", r"lacks \d+ acknowledged values?: \d")
        self.assertEqual(faults, ["crash redis at 5.9s for 500ms"])

    def test_sentinel_loses_acknowledged_writes_in_a_partition(self) -> None:
        faults = self.finds("redis-sentinel.toml", "0..1", r"lacks \d+ acknowledged values?: \d")
        self.assertEqual([fault.split(" | ")[0] for fault in faults], ["partition primary, client"])

    def test_etcd_is_linearizable_under_chaos(self) -> None:
        self.passes("etcd.toml", SEEDS)

    def test_serializable_reads_of_etcd_are_stale(self) -> None:
        faults = self.finds("etcd-serializable.toml", "1..2", "no order explains read")
        self.assertLessEqual(len(faults), 2, faults)

    def test_etcd_cannot_open_a_database_whose_first_write_was_torn(self) -> None:
        self.finds("etcd-first-boot.toml", "42..43", "exited with code 2; its last lines:\n *(panic|fatal error)")

    def test_the_starter_passes(self) -> None:
        (self.directory / "starter.toml").write_text(self.simdrill("new", "programs")["text"])
        self.assertEqual(self.simdrill("sweep", "starter.toml", "--seeds", f"0..{SEEDS}")["outcome"], "passed")

    def test_a_run_in_which_no_client_reached_the_server_is_inconclusive(self) -> None:
        astray = (EXAMPLES / "sleeper.toml").read_text().split("import time")[0] + 'pass"""]'
        (self.directory / "astray.toml").write_text(astray)
        self.assertIn("no message reached", self.simdrill("run", "astray.toml")["failure"]["message"])

    def test_each_example_gives_one_digest_from_any_folder_and_for_any_user(self) -> None:
        """The runs after the first go side by side, and every other one is of a copy."""
        self.directory.chmod(0o777)
        copy = Path(shutil.copytree(EXAMPLES, self.directory / "copy"))
        (copy / "simdrill-out").mkdir(exist_ok=True)
        self.binary = Path(shutil.copy(self.binary, self.directory))
        other_user = NOBODY if os.getuid() == 0 else None

        def run(name: str, turn: int) -> tuple[str, str]:
            folder, user = (copy, other_user) if turn % 2 else (EXAMPLES, None)
            result = self.simdrill("run", folder / name, "--out", f"out-{turn}", user=user)
            return result["digest"], result["outcome"]

        for name in sorted(path.name for path in EXAMPLES.glob("*.toml")):
            with self.subTest(name), ThreadPoolExecutor(os.cpu_count()) as pool:
                first = run(name, 0)
                self.assertEqual(set(pool.map(run, [name] * RUNS, range(1, RUNS))), {first})
                if "It passes." in (EXAMPLES / name).read_text():
                    self.assertEqual(first[1], "passed")

    @unittest.skipIf(RUNS < 10, "it takes five runs of each example")
    def test_the_jobs_of_a_sweep_give_the_digest_of_a_run_alone(self) -> None:
        """A sweep gives only a failure's digest, so each example is cut off just before its end."""
        copy = Path(shutil.copytree(EXAMPLES, self.directory / "copy"))
        for path in sorted(copy.glob("*.toml")):
            with self.subTest(path.name):
                limit = int(self.simdrill("run", path)["virtual_ms"] * 0.95)
                text = re.sub(r"(?m)^time_limit = .*", "", path.read_text())
                path.write_text(f'time_limit = "{limit}ms"\n{text}')
                alone = self.simdrill("run", path)
                seeds = f"{alone['seed']}..{int(alone['seed']) + 2}"
                failure = self.simdrill("sweep", path, "--seeds", seeds, "--jobs", 2, "--shrink-runs", 0)["first_failure"]
                self.assertEqual((failure["seed"], failure["kind"]), (alone["seed"], alone["failure"]["kind"]))
                # A sweep drops the faults of chaos that had no effect, so its run is then the replay file's.
                if "[chaos]" in text:
                    self.assertTrue(self.simdrill("replay", failure["replay"])["exact"])
                else:
                    self.assertEqual(failure["digest"], alone["digest"])


if __name__ == "__main__":
    Examples.binary = Path(sys.argv.pop(1)).resolve()
    unittest.main()

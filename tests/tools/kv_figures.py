#!/usr/bin/env python3
"""Sweeps the kv workload, and shrinks every failing seed of each planted bug.

Usage: kv_figures.py SIMDRILL [SEEDS]

Any failing seed is the lowest of some sweep, so each must meet the limits below. The correct store gets ten
times as many seeds. SIMDRILL should be an optimised build.
"""

import json
import resource
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from statistics import median
from typing import Any

SCENARIOS = Path(__file__).resolve().parents[2] / "sim-scenarios"
CORRECT = str(SCENARIOS / "kv-chaos.toml")
SEEDS_TO_FIND_MAX = 1_000
FAULTS_MAX = 3
# For the median failure of no-dedup: one write that is sent twice, and the two last reads.
OPERATIONS_MAX, MESSAGES_MAX = 3, 12
SHRINK_SECONDS_MAX = 2.0


def simdrill(out: str, *arguments: str) -> tuple[dict[str, Any], float]:
    """The command's JSON, and the CPU seconds that it took."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [sys.argv[1], *arguments, "--json", "--out", out]
    result = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
    return result, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def bug_meets_limits(out: str, bug: str, seeds: int) -> bool:
    scenario = str(SCENARIOS / f"kv-{bug}.toml")
    sweep, _ = simdrill(out, "sweep", scenario, "--seeds", f"0..{seeds}")
    failed = [int(seed) for seed in sweep["failed"]]
    longest_search = max(b - a for a, b in zip([-1, *failed], [*failed, seeds]))
    sizes: Counter[int] = Counter()
    slowest, cured, minimal = 0.0, 0, 0
    operations: list[int] = []
    messages: list[int] = []
    for seed in failed:
        result, seconds = simdrill(out, "sweep", scenario, "--seeds", f"{seed}..{seed + 1}")
        first = result["first_failure"]
        fixed, _ = simdrill(out, "replay", first["replay"], "--scenario", CORRECT)
        shrunk, _ = simdrill(out, "replay", first["replay"])
        operations.append(shrunk["workload"]["operations"])
        messages.append(shrunk["messages"]["sent"])
        sizes[first["faults_after"]] += 1
        slowest = max(slowest, seconds)
        cured += fixed["outcome"] == "passed"
        minimal += first["minimal"]
        if first["faults_after"] > FAULTS_MAX:
            print(f"  seed {seed} shrinks only to {first['faults']}")
    print(f"{bug}: {len(failed)} of {seeds} seeds fail; the longest search is {longest_search} seeds")
    print(f"  seeds by faults left: {dict(sorted(sizes.items()))}; {minimal} are minimal")
    print(f"  at most {max(operations)} operations and {max(messages)} messages are left")
    print(f"  slowest shrink: {slowest:.2f} s of CPU; {cured} pass with the bug off")
    return (
        bool(failed)
        and longest_search <= SEEDS_TO_FIND_MAX
        and max(sizes) <= FAULTS_MAX
        and (bug != "no-dedup" or (median(operations) <= OPERATIONS_MAX and median(messages) <= MESSAGES_MAX))
        and slowest < SHRINK_SECONDS_MAX
        and cured == minimal == len(failed)
    )


def main() -> int:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    seeds = int(sys.argv[2]) if len(sys.argv) > 2 else 1_000
    correct_seeds = 10 * seeds
    with tempfile.TemporaryDirectory() as out:
        sweep, seconds = simdrill(out, "sweep", CORRECT, "--seeds", f"0..{correct_seeds}")
        print(f"correct: {sweep['passed']} of {correct_seeds} seeds pass in {seconds:.1f} s of CPU")
        met = [sweep["outcome"] == "passed" and sweep["passed"] >= 0.95 * correct_seeds]
        met += [bug_meets_limits(out, bug, seeds) for bug in ("no-dedup", "dedup-not-durable")]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())

"""Runs the hunts in published programs, and exits with 1 if any has another result than the manual gives.

hunt.py SIMDRILL sweep [NAME...]    sweeps each case's seeds
hunt.py SIMDRILL replay [NAME...]   replays each finding's file
hunt.py SIMDRILL save [NAME...]     shrinks each finding again from seed 0, and replaces its file
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
# A replay file holds the path from itself to its scenario, so this is as deep as `replays`.
OUT = HERE / "simdrill-out"
LOST = "the final read lacks"


@dataclass(frozen=True)
class Case:
    scenario: str
    seeds: int
    # Words from the message of its first failure. With none, it must pass.
    failure: str | None = None
    # Each piece of the scenario's text that is replaced, with what replaces it.
    changes: dict[str, str] = field(default_factory=dict)


KILLS = {'"crash"': '"kill"'}

# Each of these has a replay file, named after its scenario.
FINDINGS = {
    "valkey-waitaof": Case("valkey-waitaof", 10, LOST),
    "valkey-repair": Case("valkey", 10, "Bad file format"),
    "redis-failed-sync": Case("redis-failed-sync", 10, LOST),
    "nats-new-block": Case("nats", 8, LOST),
    "zookeeper-new-log": Case("zookeeper", 2, LOST),
    "zookeeper-snapshot": Case("zookeeper-snapshot", 2, "zookeeper exited with code 1"),
}
CASES = FINDINGS | {
    "valkey-9.1.0-waitaof": Case("valkey-waitaof", 10, LOST, {"debian/bin": "valkey/bin"}),
    "valkey-waitaof-always": Case("valkey-waitaof", 10, None, {"everysec": "always"}),
    "valkey-no-preamble": Case("valkey", 20, None, {"preamble yes": "preamble no"}),
    "redis-waitaof": Case("redis-failed-sync", 10, None, {'  { kind = "disk"': "#"}),
    "redis-always": Case("redis", 40),
    "redis-everysec": Case("redis", 2, LOST, {"always": "everysec"}),
    "nats-large-blocks": Case("nats", 20, None, {"100000": "1000000"}),
    "nats-kills": Case("nats", 10, None, KILLS),
    "nats-cluster": Case("nats-cluster", 8),
    "nats-cluster-no-sync": Case("nats-cluster", 2, LOST, {", sync_interval: always": ""}),
    "nats-partitions": Case("nats-partitions", 8),
    "zookeeper-kill": Case("zookeeper", 2, None, KILLS),
}


def simdrill(*arguments: object) -> Any:
    command = [sys.argv[1], *map(str, arguments), "--json", "--out", str(OUT)]
    result = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)
    if "error" in result:
        raise SystemExit(result["error"]["message"])
    return result


@contextmanager
def scenario(name: str) -> Iterator[Path]:
    """The case's file. A changed copy must lie beside the clients and the programs too."""
    case = CASES[name]
    path = HERE / f"{case.scenario}.toml"
    if not case.changes:
        yield path
        return
    text, variant = path.read_text(), HERE / f"variant-{name}.toml"
    for old, new in case.changes.items():
        assert old in text, f"{path.name} has no {old}"
        text = text.replace(old, new)
    variant.write_text(text)
    try:
        yield variant
    finally:
        variant.unlink()


def run(verb: str, name: str) -> bool:
    case = CASES[name]
    saved = HERE / "replays" / f"{case.scenario}.replay"
    with scenario(name) as path:
        if verb == "replay":
            result = simdrill("replay", saved, "--scenario", path)
            failure = result["failure"]
        else:
            seeds, shrinking = (1, 600) if verb == "save" else (case.seeds, 0)
            result = simdrill("sweep", path, "--seeds", f"0..{seeds}", "--shrink-runs", shrinking)
            failure = result["first_failure"]
    message = failure["message"] if failure else ""
    is_expected: bool = case.failure in message if case.failure else result["outcome"] == "passed"
    print(f"{name}: {result['outcome']}, " + ("as expected" if is_expected else f"NOT as expected\n{message}"))
    if verb == "sweep":
        print(f"  {result['passed']} of {result['seeds']} seeds passed")
        for cause in result["causes"]:
            print(f"  {cause['seeds']} like seed {cause['lowest_seed']}: {cause['message'].splitlines()[0][:90]}")
    if verb == "save" and is_expected:
        Path(failure["replay"]).replace(saved)
    sys.stdout.flush()
    return is_expected


def main() -> None:
    if len(sys.argv) < 3 or sys.argv[2] not in ("sweep", "replay", "save"):
        raise SystemExit(__doc__)
    verb, names = sys.argv[2], sys.argv[3:]
    known = FINDINGS if verb == "save" else CASES
    if unknown := [name for name in names if name not in known]:
        raise SystemExit(f"{verb} knows no {unknown[0]}, only {', '.join(known)}")
    results = [run(verb, name) for name in names or list(CASES if verb == "sweep" else FINDINGS)]
    sys.exit(0 if all(results) else 1)


main()

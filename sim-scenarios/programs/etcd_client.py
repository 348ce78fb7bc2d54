"""Reads and writes one key of etcd: etcd_client.py SECONDS INDEX [serializable]

It keeps to the member with its own index, so that both sides of a partition are asked.
"""

import json
import random
import sys
import time
from base64 import b64decode, b64encode

from history import attempt
from web import request

SECONDS, INDEX = float(sys.argv[1]), int(sys.argv[2])
KEY = b64encode(b"register").decode()


def call(method: str, **fields: object) -> bytes:
    body = json.dumps({"key": KEY, **fields}).encode()
    return request(f"etcd-{INDEX}:2379", "POST", f"/v3/kv/{method}", body)


def read() -> int | None:
    found = json.loads(call("range", serializable="serializable" in sys.argv)).get("kvs")
    return int(b64decode(found[0]["value"])) if found else None


end, value = time.monotonic() + SECONDS, INDEX * 10_000
while (began := time.monotonic()) < end:
    if random.random() < 0.5:
        attempt("read", None, read)
    else:
        value += 1
        attempt("write", value, lambda: call("put", value=b64encode(b"%d" % value).decode()))
    time.sleep(max(0, began + 0.15 - time.monotonic()))

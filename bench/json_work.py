"""Encodes and decodes a document, once for each line of input."""

import json
import sys

DOCUMENT = [
    {"id": i, "name": f"item {i}", "tags": ["a", "bc", str(i)], "size": {"x": i / 3, "y": i * 999}}
    for i in range(2000)
]


def work() -> None:
    if json.loads(json.dumps(DOCUMENT)) != DOCUMENT:
        sys.exit("the document has changed")


for _ in sys.stdin:
    work()
    print("done", flush=True)

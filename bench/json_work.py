"""Encodes and decodes a document: as often as the argument says, or once for each line of input."""

import json
import sys

DOCUMENT = [
    {"id": i, "name": f"item {i}", "tags": ["a", "bc", str(i)], "size": {"x": i / 3, "y": i * 999}}
    for i in range(2000)
]


def work() -> None:
    if json.loads(json.dumps(DOCUMENT)) != DOCUMENT:
        sys.exit("the document has changed")


if len(sys.argv) > 1:
    for _ in range(int(sys.argv[1])):
        work()
else:
    for _ in sys.stdin:
        work()
        print("done", flush=True)

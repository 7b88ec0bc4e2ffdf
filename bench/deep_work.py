"""deep_work.py python|native DEPTH: for each line of input, works that many frames deep."""

import sys


def serve() -> int:
    for _ in sys.stdin:
        sum(i * i for i in range(300_000))
        print("done", flush=True)
    return 0


def python(depth: int) -> int:
    return python(depth - 1) if depth else serve()


def native(depth: int) -> int:
    """Each level is about four frames of the interpreter's."""
    return sum(map(native, [depth - 4])) if depth > 0 else serve()


globals()[sys.argv[1]](int(sys.argv[2]))

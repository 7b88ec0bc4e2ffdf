"""The time that recording adds to a program that exits at once, and to each child."""

import os
import random
import subprocess
import time
from typing import Iterator, Sequence

from rows import Row, ratios
from tree import GPERFTOOLS, PERF, RECORD

ROUNDS = 11
CHILDREN = 500
WAYS: dict[str, tuple[list[str], dict[str, str]]] = {
    "bare": ([], {}),
    "ours": ([*RECORD, "start.sfall"], {}),
    "perf": (PERF, {}),
    "gperftools": ([], GPERFTOOLS),
}


def added_ms(program: Sequence[str], idle_seconds: float) -> dict[str, list[float]]:
    """By the clock on the wall, until all is over and sealed."""
    times: dict[str, list[float]] = {name: [] for name in WAYS}
    generator = random.Random(1)
    for _ in range(ROUNDS):
        for name in generator.sample(list(WAYS), len(WAYS)):
            launcher, env = WAYS[name]
            subprocess.run("rm -rf start.sfall perf.data* gperftools.prof*", shell=True, check=True)
            time.sleep(idle_seconds)
            start = time.perf_counter()
            subprocess.run(
                [*launcher, *program],
                env={**os.environ, **env},
                stderr=subprocess.DEVNULL,
                check=True,
            )
            times[name].append(1000 * (time.perf_counter() - start))
    bare = times.pop("bare")
    return {name: [a - b for a, b in zip(times[name], bare)] for name in times}


def compare(title: str, added: dict[str, list[float]], most: float) -> Iterator[Row]:
    yield Row(f"added to {title}", added["ours"], "ms", most)
    for peer in ("perf", "gperftools"):
        yield Row(f"  by {peer}", added[peer], "ms")
    best = min(("perf", "gperftools"), key=lambda peer: sum(added[peer]))
    against = f"added to {title}, to {best}"
    yield Row(f"  ours, to {best}", ratios(added["ours"], added[best]), "x", against=against)


def measure() -> Iterator[Row]:
    yield from compare("/bin/true after 2 s idle", added_ms(["/bin/true"], 2), 10)
    added = added_ms(["sh", "-c", f"for i in $(seq {CHILDREN}); do /bin/true; done"], 0)
    each = {name: [ms / CHILDREN for ms in times] for name, times in added.items()}
    yield from compare("each child of a shell", each, 1)

"""How often `diff --fail-over 5` fails by chance on a busy machine, and finds a planted 15%."""

import subprocess
import sys
from contextlib import ExitStack
from typing import Iterator

from rows import Row
from tree import BUILD, RECORD, STACKFALL

PROGRAM = str(BUILD / "bench" / "fixed_work")
BUSY_PAIRS = 100
QUIET_PAIRS = 20


def record(name: str, kind: str, rounds: int) -> str:
    subprocess.run([*RECORD, name, PROGRAM, kind, str(rounds)], check=True)
    return name


def fails(old: str, new: str) -> bool:
    command = [STACKFALL, "diff", "--fail-over", "5", old, new]
    status = subprocess.run(command, stdout=subprocess.DEVNULL).returncode
    if status not in (0, 1):
        sys.exit(f"diff ended with {status}")
    return status == 1


def measure() -> Iterator[Row]:
    with ExitStack() as loops:
        for _ in range(2):
            loop = loops.enter_context(subprocess.Popen(["sh", "-c", "while :; do :; done"]))
            loops.callback(loop.kill)
        runs = [record(f"busy{i}.sfall", "mixed", 100) for i in range(BUSY_PAIRS + 1)]
    alarms = sum(fails(old, new) for old, new in zip(runs, runs[1:]))
    yield Row(f"of {BUSY_PAIRS} pairs of equal runs beside two busy loops, fail", [alarms], "", 2)
    for kind in ("chain", "mixed"):
        found = sum(
            fails(record("old.sfall", kind, 600), record("new.sfall", kind, 690))
            for _ in range(QUIET_PAIRS)
        )
        yield Row(f"of {QUIET_PAIRS} pairs with 15% more {kind} work, fail", [found], "", least=19)

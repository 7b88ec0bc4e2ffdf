"""What it costs to record waits: beside a busy program, and beside an idle one."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Iterator

from rows import Row
from sampling import SQL_PASS
from tree import RECORD, STACKFALL
from turns import Worker

ROUNDS = 7
PASSES = 200
THREADS = 1000
IDLE_SECONDS = 30
IDLE = f"""
import sys, threading
for _ in range({THREADS}):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
for line in sys.stdin:
    print("done", flush=True)
"""


def busy_points() -> float:
    """Both run at once on one core, to meet the same drift. The recorder's CPU time counts too."""
    workers = [
        Worker([*RECORD, *options, "/usr/bin/sqlite3", ":memory:", ".read work.sql"], quiet=True)
        for options in (["with.sfall"], ["without.sfall", "--no-wait"])
    ]
    seconds, without = (worker.finish() for worker in workers)
    return 100 * (seconds - without) / without


def busy() -> Iterator[Row]:
    Path("work.sql").write_text(".output /dev/null\n" + SQL_PASS * PASSES)
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    points = [busy_points() for _ in range(ROUNDS)]
    os.sched_setaffinity(0, cores)
    yield Row("waits add to a busy sqlite3, with the recorder's time", points, "points", 1)


def cpu_seconds(pid: int) -> float:
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


def idle_bytes(seconds: int) -> tuple[int, float]:
    """Returns the sealed size, and the recorder's share of a core once the threads are there."""
    worker = Worker([*RECORD, "idle.sfall", "/usr/bin/python3", "-c", IDLE], quiet=True)
    worker.work()
    before = cpu_seconds(worker.child.pid)
    time.sleep(seconds)
    share = (cpu_seconds(worker.child.pid) - before) / seconds
    worker.finish()
    report = json.loads(subprocess.check_output([STACKFALL, "report", "--json", "idle.sfall"]))
    if report["wait"]["seconds"] < THREADS * seconds:
        sys.exit(f"only {report['wait']['seconds']} s of waiting were recorded")
    return sum(path.stat().st_size for path in Path("idle.sfall").iterdir()), share


def measure() -> Iterator[Row]:
    yield from busy()
    (short, _), (long, share) = idle_bytes(IDLE_SECONDS), idle_bytes(4 * IDLE_SECONDS)
    growth = max(long - short, 0) / (3 * IDLE_SECONDS)
    yield Row(f"the recorder beside {THREADS:,} idle threads", [100 * share], "% core", 3)
    yield Row(f"  the recording after {4 * IDLE_SECONDS} s", [long / 1e6], "MB")
    yield Row("  extrapolated to an hour", [(long + growth * 3600) / 1e6], "MB", 1)

"""Measures Stackfall against its targets. Every figure is a comparison within this one run."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator, Optional, Sequence

PREFIX = Path(os.environ["STACKFALL_PREFIX"])
BUILD = Path(os.environ["STACKFALL_BUILD"])
STACKFALL = str(PREFIX / "bin" / "stackfall")
RECORDING = "bench.sfall"
AGENT = {
    "LD_PRELOAD": str(PREFIX / "lib" / "stackfall" / "libstackfall.so"),
    "STACKFALL_OUTPUT": RECORDING,
}
EMPTY_HANDLER = {"LD_PRELOAD": str(BUILD / "bench" / "libempty_handler.so")}
ROUNDS = 30

# One pass builds, indexes, queries and drops a table, so more passes need no more memory.
SQL_PASS = """
create table t as with recursive n(i) as (select 1 union all select i + 1 from n where i < 60000)
  select i, printf('%x', i * 2654435761 % 1000003) as word from n;
create index words on t(word);
select count(*), sum(length(a.word)) from t a join t b on a.word = b.word where a.i % 3 = 0;
select count(*) from (select substr(word, 1, 3), avg(i) from t group by 1 order by 2);
drop table t;
"""
PASSES = 20


@dataclass
class Row:
    name: str
    values: Sequence[float]
    unit: str
    most: Optional[float] = None

    def missed(self) -> bool:
        return self.most is not None and statistics.median(self.values) > self.most

    def __str__(self) -> str:
        text = f"{self.name:<58}{statistics.median(self.values):8.3f} {self.unit:<7}"
        if len(self.values) > 3:
            low, _, high = statistics.quantiles(self.values)
            text += f"({low:.3f} to {high:.3f})"
        if self.most is not None:
            text = f"{text:<94}at most {self.most:g}: {'MISSED' if self.missed() else 'met'}"
        return text.rstrip()


def start_sqlite(passes: int, env: dict[str, str], *launcher: str) -> "subprocess.Popen[str]":
    shutil.rmtree(RECORDING, ignore_errors=True)
    child = subprocess.Popen(
        [*launcher, "/usr/bin/sqlite3"],
        env={**os.environ, **env},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
    assert child.stdin and child.stdout
    child.stdin.write(SQL_PASS * passes + "select 'done';\n")
    child.stdin.flush()
    if "done\n" not in iter(child.stdout.readline, ""):
        sys.exit("sqlite3 did not finish its work")
    return child


def finish(child: "subprocess.Popen[str]") -> float:
    """Returns the CPU seconds of the child and its descendants."""
    assert child.stdin
    child.stdin.close()
    _, child.returncode, usage = os.wait4(child.pid, 0)
    if child.returncode:
        sys.exit(f"{child.args!r} failed")
    return usage.ru_utime + usage.ru_stime


def overhead() -> Iterator[Row]:
    variants: dict[str, tuple[dict[str, str], list[str]]] = {
        "bare": ({}, []),
        "empty": (EMPTY_HANDLER, []),
        "agent": (AGENT, []),
        "record": ({}, [STACKFALL, "record", "-o", RECORDING]),
    }
    seconds: dict[str, list[float]] = {name: [] for name in variants}
    for number in range(ROUNDS):
        for name in list(variants)[:: -1 if number % 2 else 1]:
            env, launcher = variants[name]
            seconds[name].append(finish(start_sqlite(PASSES, env, *launcher)))

    def ratios(name: str) -> list[float]:
        return [ours / bare for ours, bare in zip(seconds[name], seconds["bare"])]

    def points(name: str) -> list[float]:
        return [100 * (ours - empty) for ours, empty in zip(ratios(name), ratios("empty"))]

    yield Row("sqlite3 alone", seconds["bare"], "s")
    yield Row("  with an empty handler at 999 Hz", ratios("empty"), "x")
    yield Row("  with the agent at 999 Hz", ratios("agent"), "x")
    yield Row("  the agent over the empty handler", points("agent"), "points", 1.5)
    yield Row("  `record`, with sealing, over the empty handler", points("record"), "points")


def unwinding() -> Iterator[Row]:
    env = {**os.environ, **AGENT, "STACKFALL_HZ": "0"}
    output = subprocess.check_output([BUILD / "bench" / "unwinding"], env=env, text=True)
    depth, *rounds = [[float(word) for word in line.split()] for line in output.splitlines()]
    if depth != [32]:
        sys.exit(f"the stack is {depth} frames deep, not 32")
    yield Row("unw_backtrace, warm, a frame of 32", [theirs for _, theirs in rounds], "ns")
    yield Row("  the agent's walk and look-up", [ours / theirs for ours, theirs in rounds], "x", 1)


def peak_megabytes(passes: int, env: dict[str, str]) -> float:
    """Read from /proc, since the figure from wait4 includes this script's own memory."""
    child = start_sqlite(passes, env)
    status = Path(f"/proc/{child.pid}/status").read_text()
    finish(child)
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def memory() -> Iterator[Row]:
    def added(passes: int) -> list[float]:
        return [peak_megabytes(passes, AGENT) - peak_megabytes(passes, {}) for _ in range(3)]

    short, long = added(PASSES), added(10 * PASSES)
    yield Row("peak resident memory that the agent adds to sqlite3", short, "MB", 8)
    yield Row("  over a run ten times as long", long, "MB", 8)
    yield Row("  growth", [statistics.median(long) - statistics.median(short)], "MB", 0.5)


BENCHMARKS: dict[str, Callable[[], Iterator[Row]]] = {
    "unwinding": unwinding,
    "memory": memory,
    "overhead": overhead,
}


def main() -> int:
    names = sys.argv[1:] or list(BENCHMARKS)
    if not set(names) <= set(BENCHMARKS):
        sys.exit(f"the benchmarks are: {', '.join(BENCHMARKS)}")
    print("Medians, with the middle half of the rounds in brackets.")
    missed = False
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        for name in names:
            for row in BENCHMARKS[name]():
                print(row, flush=True)
                missed |= row.missed()
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())

"""The cost of sampling from outside. Only processes that are started here are attached to."""

import json
import os
import random
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Iterator

import boards
from rows import Row, cpu_seconds_of, ratios

HERE = Path(__file__).resolve().parent
ROUNDS = 20
GUEST_ROUNDS = 12
GUEST_SCRIPT = """
mkfifo pipe
stalls 60 >pipe & target=$!
exec 3<pipe
measure() {
    name=$1; warm_up=$2; shift 2
    "$@" 2>>errors & sampler=$!
    for i in $(seq $warm_up); do read -r line <&3; done
    for i in 1 2 3 4 5 6; do read -r line <&3; echo $name $line; done
    kill $sampler; wait $sampler 2>/dev/null
}
record="stackfall record --force -F 99 --sampler ptrace -p $target"
for round in $(seq %d); do
    measure alone 2 sleep 100
    measure bare 2 bare_stops $target
    measure guided 8 $record -o guided.sfall
    measure polling 4 sandbox nosys $record -o polling.sfall
done
kill $target

for i in $(seq 100); do cp /bin/running /bin/running$i; running$i daemon_like & done
sleep 5
for kind in perf ptrace; do
    stackfall record -F 99 -a --sampler $kind -o $kind.sfall -- \
        sh -c 'sleep 20; grep VmHWM /proc/$PPID/status' 2>>errors
done
"""


def check_samples(stackfall: str, recording: Path, least: float) -> None:
    cpu = json.loads(subprocess.check_output([stackfall, "report", "--json", recording]))["cpu"]
    if cpu["samples"] < least or cpu["complete"] < 0.99 * cpu["samples"]:
        sys.exit(f"{recording} has {cpu['samples']} samples, {cpu['complete']} of them complete")


def by_ptrace(stackfall: str) -> Iterator[Row]:
    """Work done is what counts, but a shared machine's speed drifts. So the time that the target
    finds itself kept from running is given as well."""
    subprocess.run(["cc", "-O2", HERE / "stalls.c", "-o", "stalls"], check=True)
    target = subprocess.Popen(["./stalls", "5"], stdout=subprocess.PIPE, text=True)

    def window() -> tuple[float, float]:
        assert target.stdout
        lines = [target.stdout.readline().split() for _ in range(3)]
        elapsed, lost, turns = (int(a) + int(b) for a, b in zip(*lines[1:]))
        return turns / elapsed, lost / elapsed

    speeds, stalls = [], []
    record = [stackfall, "record", "--force", "-o", "stalls.sfall", "--sampler=ptrace", "-F99"]
    for _ in range(3 * ROUNDS):
        before = window()
        recorder = subprocess.Popen([*record, f"-p{target.pid}"], stderr=subprocess.DEVNULL)
        speed, lost = window()
        recorder.terminate()
        recorder.wait()
        check_samples(stackfall, Path("stalls.sfall"), 60)
        speeds.append(100 * (before[0] / speed - 1))
        stalls.append(100 * (lost - before[1]))
    target.kill()
    target.wait()
    yield Row("-p by ptrace at 99 Hz slows a busy program by", speeds, "%", 2)
    yield Row("  and keeps it from running for", stalls, "%", 2)


def by_perf(stackfall: str, sql: str) -> Iterator[Row]:
    """Ten seconds of sqlite3 each. perf runs with its defaults, but for its cache of binaries."""
    Path("passes.sql").write_text(sql * 100_000)
    with open("passes.sql") as passes:
        target = subprocess.Popen(["/usr/bin/sqlite3"], stdin=passes, stdout=subprocess.DEVNULL)
    same = ["-F", "999", "-p", str(target.pid), "--", "sleep", "10"]
    perf = ["perf", "record", "-N", "-e", "cpu-clock", "--call-graph", "dwarf"]
    seconds: dict[str, list[float]] = {"ours": [], "perf": []}
    sizes: dict[str, list[float]] = {"ours": [], "perf -z": []}
    for _ in range(5):
        for name in random.Random(len(sizes["ours"])).sample(["ours", "perf", "perf -z"], 3):
            if name == "ours":
                record = [stackfall, "record", "--force", "--sampler=perf", "-o", "sql.sfall"]
                seconds[name].append(
                    cpu_seconds_of(*record, *same)
                    + cpu_seconds_of(stackfall, "report", "sql.sfall")
                )
                check_samples(stackfall, Path("sql.sfall"), 9000)
                sizes[name].append(sum(f.stat().st_size for f in Path("sql.sfall").iterdir()))
            elif name == "perf":
                seconds[name].append(
                    cpu_seconds_of(*perf, *same) + cpu_seconds_of("perf", "report", "--stdio")
                )
            else:
                cpu_seconds_of(*perf, "-z", *same)
                sizes[name].append(os.path.getsize("perf.data"))
    target.kill()
    target.wait()
    yield Row("perf record --call-graph dwarf and report, 10 s", seconds["perf"], "CPU s")
    yield Row(
        "  ours, to that",
        ratios(*seconds.values()),
        "x",
        1,
        against="-p and report, to perf record -p and perf report",
    )
    yield Row("perf record -z", [size / 1024 for size in sizes["perf -z"]], "KB")
    yield Row("  ours, to that", ratios(*sizes.values()), "x", 0.25)


def measure(stackfall: str, sql: str) -> Iterator[Row]:
    yield from by_ptrace(stackfall)
    yield from by_perf(stackfall, sql)


def medians(values: list[float], count: int) -> list[float]:
    return [statistics.median(values[i:][:count]) for i in range(0, len(values), count)]


def in_guest(stackfall: str) -> Iterator[Row]:
    """On one core, all that a sampler does is taken from the target."""
    directory = Path("malta").absolute()
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    board = boards.install("mipsel", directory / "prefix")
    sources: list[boards.Word] = [
        HERE / "stalls.c",
        HERE / "bare_stops.c",
        "sandbox.c",
        "running.c",
    ]
    files = [board.compile(source, directory / Path(source).stem) for source in sources]
    guest = boards.boot(board, GUEST_SCRIPT % GUEST_ROUNDS, files, directory)
    lost: dict[str, list[float]] = {}
    megabytes = []
    for name, *numbers in map(str.split, (guest / "output").read_text().splitlines()):
        if name == "VmHWM:":
            megabytes.append(int(numbers[0]) / 1024)
        else:
            lost.setdefault(name, []).append(int(numbers[1]) / int(numbers[0]))
    lost = {name: medians(shares, 6) for name, shares in lost.items()}
    alone = statistics.median(lost["alone"])
    bare = [share - alone for share in lost["bare"]]
    yield Row("in the guest, a bare stop, read and resume", [1e6 * b / 99 for b in bare], "us")
    for name, title in (("guided", "with kernel frames"), ("polling", "with no perf events")):
        check_samples(stackfall, guest / f"{name}.sfall", 180)
        ratios = [(share - alone) / b for share, b in zip(lost[name], bare)]
        yield Row(f"  ours, {title}", ratios, "x", 1.5)
    for size, name in zip(megabytes, ("perf", "ptrace")):
        yield Row(f"-a over 100 programs, by {name}: peak resident memory", [size], "MB", 8)
    size = (board.prefix / "bin" / "stackfall").stat().st_size / 1000
    yield Row("the static command", [size], "KB", 600)

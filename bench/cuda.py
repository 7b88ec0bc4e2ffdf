"""What recording adds to a kernel launch, beside what nsys adds. Needs a GPU, nvcc and nsys."""

import glob
import json
import os
import random
import shutil
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Iterator

from rows import Row

SOURCE = Path(__file__).resolve().with_name("cuda_launches.cu")
ROUNDS = 100
LAUNCHES = 5_000


class Launcher:
    """A running cuda_launches. It talks through named pipes, which no profiler comes between."""

    def __init__(self, name: str, *profiler: str) -> None:
        pipes = [f"{name}.requests", f"{name}.answers"]
        for pipe in pipes:
            os.mkfifo(pipe)
        self.child = subprocess.Popen(
            [*profiler, "./cuda_launches", *pipes],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.requests = open(pipes[0], "w")
        self.answers = open(pipes[1])
        self.megabytes = 0.0

    def launch(self, count: int) -> float:
        print(count, file=self.requests, flush=True)
        microseconds, kilobytes = self.answers.readline().split()
        self.megabytes = int(kilobytes) / 1024
        return float(microseconds)

    def finish(self) -> None:
        self.requests.close()
        self.child.wait()

    def abandon(self) -> None:
        """nsys takes minutes over a report of stacks, which is not wanted."""
        self.requests.close()
        try:
            self.child.wait(2)
        except subprocess.TimeoutExpired:
            os.killpg(self.child.pid, signal.SIGKILL)
            self.child.wait()


def find_nsys() -> str:
    bundled = glob.glob("/opt/nvidia/nsight-*/*/*/target-linux-x64/nsys")
    return shutil.which("nsys") or (bundled or [sys.exit("the CUDA benchmark needs nsys")])[-1]


def read_back(stackfall: str, recording: str, launches: int) -> tuple[int, float]:
    """Returns how many launches lack their time or a whole stack, and the reader's peak memory."""
    with open("report.json", "w") as out:
        reader = subprocess.Popen([stackfall, "report", "--json", recording], stdout=out)
        usage = os.wait4(reader.pid, 0)[2]
    report = json.loads(Path("report.json").read_text())
    whole = [row for row in report["gpu"]["launches"] if row["stack"][-1]["function"] == "_start"]
    return launches - sum(row["timed"] for row in whole) + report["lost"], usage.ru_maxrss / 1024


def launch_cost(stackfall: str) -> Iterator[Row]:
    nsys = [find_nsys(), "profile", "-t", "cuda"]
    running = {
        "bare": Launcher("bare"),
        "ours": Launcher("ours", stackfall, "record", "-o", "cost.sfall"),
        "nsys": Launcher("nsys", *nsys, "-o", "plain"),
        "stacks": Launcher("stacks", *nsys, "--cudabacktrace=kernel:0", "-o", "stacks"),
    }
    times: dict[str, list[float]] = {name: [] for name in running}
    generator = random.Random(1)
    for launcher in running.values():
        launcher.launch(LAUNCHES)
    for _ in range(ROUNDS):
        for name in generator.sample(list(running), len(running)):
            times[name].append(running[name].launch(LAUNCHES))
            time.sleep(0.03)  # for its profiler to catch up
    running.pop("ours").finish()
    for launcher in running.values():
        launcher.abandon()
    if read_back(stackfall, "cost.sfall", (ROUNDS + 1) * LAUNCHES)[0]:
        sys.exit("some launches lack their time or their stack")

    added = {name: [t - bare for t, bare in zip(times[name], times["bare"])] for name in times}
    yield Row("an empty kernel's launch, bare", times["bare"], "us")
    yield Row("  `nsys -t cuda` adds", added["nsys"], "us")
    yield Row("  with --cudabacktrace, it adds", added["stacks"], "us")
    yield Row("  `stackfall record` adds", added["ours"], "us")
    for name, title, most in [("nsys", "without", 1.25), ("stacks", "with", 0.5)]:
        ratios = [ours / statistics.median(added[name]) for ours in added["ours"]]
        yield Row(f"  ours, to what nsys adds {title} stacks", ratios, "x", most)


def ten_million(stackfall: str) -> Iterator[Row]:
    launcher = Launcher("long", stackfall, "record", "-o", "long.sfall")
    launcher.launch(1_000_000)
    early = launcher.megabytes
    launcher.launch(9_000_000)
    launcher.finish()
    missing, reader = read_back(stackfall, "long.sfall", 10_000_000)
    size = sum(path.stat().st_size for path in Path("long.sfall").iterdir())
    yield Row("of ten million launches: lost, untimed or without a stack", [missing], "", 0)
    yield Row("  the program's peak resident memory after one million", [early], "MB")
    yield Row("  after ten million, to that", [launcher.megabytes / early], "x", 1.05)
    yield Row("  peak resident memory of `report`", [reader], "MB")
    yield Row("  the sealed recording, for each launch", [size / 10_000_000], "bytes")


def has_gpu() -> bool:
    return "GPU" in subprocess.getoutput("nvidia-smi -L 2>/dev/null")


def measure(stackfall: str) -> Iterator[Row]:
    if not has_gpu():
        print("No NVIDIA GPU was found, so CUDA was not measured.")
        return
    subprocess.run(["nvcc", "-O2", "-g", SOURCE, "-o", "cuda_launches"], check=True)
    yield from launch_cost(stackfall)
    yield from ten_million(stackfall)

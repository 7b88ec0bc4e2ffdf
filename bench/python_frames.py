"""What Python frames add to the time that the agent takes to walk a stack and look it up."""

import os
import subprocess
from pathlib import Path
from typing import Iterator

from rows import Row
from turns import Worker, take_turns

WALKS = 5000
PASSES = 60
ROUNDS = 5
# With the script's own, 30 frames: each a function of its own, in one of five files.
SCRIPT = f"""
import ctypes, sys
take_stacks = ctypes.CDLL(sys.argv[1]).take_stacks
scope = {{"f0": take_stacks}}
for i in range(1, 30):
    source = f"def f{{i}}(count):\\n    return f{{i - 1}}(count)"
    exec(compile(source, f"/usr/lib/python3/dist-packages/some/part{{i % 5}}.py", "exec"), scope)
for _ in sys.stdin:
    assert scope["f29"]({WALKS}) == {WALKS}
    print("done", flush=True)
"""


def measure(agent: dict[str, str], build: Path) -> Iterator[Row]:
    others = os.environ.get("STACKFALL_PYTHONS", "").split(":")
    for python in ["/usr/bin/python3", *filter(None, others)]:
        command = [python, "-c", SCRIPT, str(build / "bench" / "libstack_timer.so")]
        env = {**agent, "STACKFALL_HZ": "0"}
        seconds = take_turns(
            lambda: {n: Worker(command, {**env, "STACKFALL_PYTHON": n}) for n in "01"},
            ROUNDS,
            PASSES,
        )
        added = [1e9 * (on - off) / WALKS / PASSES for off, on in zip(seconds["0"], seconds["1"])]
        version = subprocess.check_output([python, "-V"], text=True).strip()
        yield Row(f"{version}: 30 frames add to a stack", added, "ns", 1000)
        ratios = [on / off for off, on in zip(seconds["0"], seconds["1"])]
        yield Row("  with them, to without", ratios, "x")

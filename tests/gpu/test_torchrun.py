"""Ranks under the real torchrun, which share one GPU."""

import json
import sys
from pathlib import Path

import pytorch_checks
from harness import execute

SCRIPT = Path(__file__).with_name("distributed.py")
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", 2]
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo"}


def test_each_rank_has_its_recorder_and_one_is_killed(stackfall):
    recorder = [stackfall.command, "record", "-o", "job.sfall", "--"]
    result = execute(
        [*TORCHRUN, "--no-python", *recorder, sys.executable, SCRIPT, "die"],
        env=LOOPBACK,
        timeout=300,
    )
    recording = stackfall.open("job.sfall")
    job = recording.json()["job"]
    assert (len(job["ranks"]), job["died_first"]) == (2, 1), result.stderr
    assert job["gpu_work"]["rank"] == 1
    assert "load_batch" in json.dumps(recording.json("--rank", 1)["cpu"]["functions"])
    recording.keep("torchrun_killed")


def test_one_recorder_around_torchrun(stackfall):
    recording = stackfall.record(*TORCHRUN, SCRIPT, env=LOOPBACK, timeout=300)
    job = recording.json()["job"]
    assert [rank["failed"] for rank in job["ranks"]] == [False, False]
    assert "Imbalance: rank 1" in recording.text()
    recording.keep("torchrun")


def test_the_rank_that_comes_late_to_collectives_is_named(stackfall):
    script = SCRIPT.with_name("collectives.py")
    recording = stackfall.record(*TORCHRUN, script, options=["-F", "19"], timeout=300)
    recording.keep("collectives")
    pytorch_checks.check_collectives(recording)

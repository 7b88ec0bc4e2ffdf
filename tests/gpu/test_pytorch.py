"""One stack from a Python script to the GPU."""

import sys
from pathlib import Path

import pytest
import pytorch_checks

pytest.importorskip("torch")
SCRIPT = Path(__file__).with_name("layers.py")


def test_gpu_time_runs_from_the_scripts_lines_through_aten_to_kernels(stackfall):
    recording = stackfall.record(sys.executable, SCRIPT, options=["-F", "99"], timeout=300)
    recording.keep("layers")
    pytorch_checks.check_flame_graph(recording)
    pytorch_checks.check_pool(recording)


@pytest.mark.parametrize("option", ["--heap", "--heap=sample"])
def test_the_heap_is_followed_beside_cuda(stackfall, option):
    recording = stackfall.record(sys.executable, SCRIPT, options=[option], timeout=300)
    report = recording.json()
    assert report["lost"] == 0 and report["heap"]["bytes"] > 100 << 20
    assert sum(row["calls"] for row in report["gpu"]["activities"]) > 500
    stacks = recording.folded("--weight", "alloc", "--lines")
    assert [s for s in stacks if pytorch_checks.frame("step", "the convolution") in s]
    assert "libcuda.so" in recording.read("leaks")

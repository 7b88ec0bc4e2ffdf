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
    text = recording.text("--all")
    for expected in ("libcuda.so", "Most heap allocated", "layers.py:", "Longest on the GPU"):
        assert expected in text
    assert "were lost" not in text

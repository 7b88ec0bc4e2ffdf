"""Real PyTorch programs: their stacks, tensors, operators, steps and collectives."""

import json
import signal
import sys
from pathlib import Path

import pytest
import pytorch_checks
from harness import succeed

pytest.importorskip("torch")
HERE = Path(__file__).parent
SCRIPT = HERE / "layers.py"


def test_gpu_time_runs_from_the_scripts_lines_through_aten_to_kernels(stackfall):
    recording = stackfall.record(sys.executable, SCRIPT, options=["-F", "99"], timeout=300)
    recording.keep("layers")
    pytorch_checks.check_flame_graph(recording)
    pytorch_checks.check_large_tensor(recording)


@pytest.mark.parametrize("option", ["--heap", "--heap=sample"])
def test_the_heap_is_followed_beside_cuda(stackfall, option):
    recording = stackfall.record(sys.executable, SCRIPT, options=[option], timeout=300)
    text = recording.text("--all")
    for expected in ("libcuda.so", "Most heap allocated", "layers.py:", "Longest on the GPU"):
        assert expected in text
    assert "were lost" not in text


@pytest.mark.parametrize(
    "ending, status", [("raised", 1), ("caught", 0), (12, 128 + signal.SIGKILL)]
)
def test_the_line_that_keeps_its_graphs_is_blamed(stackfall, ending, status):
    program = [sys.executable, HERE / "kept_graph.py", ending]
    recording = stackfall.record(*program, options=["-F", "19"], status=status)
    recording.keep(f"kept_graph_{ending}")
    print(recording.result.stdout)
    check = pytorch_checks.check_killed if ending == 12 else pytorch_checks.check_out_of_memory
    check(recording, *map(int, recording.result.stdout.split()))


def test_the_item_that_stalls_each_step_is_found(stackfall):
    recording = stackfall.record(sys.executable, HERE / "stalled.py", options=["-F", "19"])
    recording.keep("stalled")
    pytorch_checks.check_stalled(recording)


@pytest.mark.parametrize("way", ["sleep", "compute"])
def test_a_starved_gpu_is_traced_to_the_workers_slow_line(stackfall, way):
    recording = stackfall.record(sys.executable, HERE / "starved.py", way, options=["-F", "49"])
    recording.keep(f"starved_{way}")
    pytorch_checks.check_starved(recording, way)


def test_time_by_operator_agrees_with_torch_profiler(stackfall):
    pytest.importorskip("transformers")
    program = [sys.executable, HERE / "gpt2.py"]
    recording = stackfall.record(*program, options=["--profile-from-start", "off"], timeout=300)
    recording.keep("gpt2")
    theirs = json.loads(succeed([*program, "profile"], timeout=300).stdout)
    ours = {row["name"]: row["seconds"] for row in recording.json()["gpu"]["operators"]}
    stacks = recording.folded("--weight", "gpu", "--lines")
    known = sum(
        ns
        for stack, ns in stacks.items()
        if any("gpt2.py:" in name for name in stack) and any("aten::" in name for name in stack)
    )
    ratios = {
        name: ours.get(name, 0) / s for name, s in theirs.items() if s > sum(ours.values()) / 100
    }
    print(f"{known / sum(stacks.values()):.4%} has a line and an operator; to theirs: {ratios}")
    assert known >= 0.99 * sum(stacks.values())
    assert len(ratios) > 5 and all(abs(ratio - 1) < 0.05 for ratio in ratios.values())


def test_compiled_kernels_and_recompilations_have_the_calling_line(stackfall):
    cache = {"TORCHINDUCTOR_CACHE_DIR": str(Path("cache").absolute())}
    recording = stackfall.record(sys.executable, HERE / "compiled.py", env=cache, timeout=300)
    recording.keep("compiled")
    print(recording.result.stdout)
    pytorch_checks.check_recompilations(recording, [*map(float, recording.result.stdout.split())])
    gpu = recording.json()["gpu"]
    triton = [row for row in gpu["launches"] if row["name"].startswith("triton_")]
    assert triton and all(pytorch_checks.own_line(row, "compiled.py") for row in triton)
    assert "[torch.compile]" in [row["name"] for row in gpu["operators"]]

"""Real CPU builds of PyTorch. The same hooks serve a GPU, which tests/gpu covers."""

import os
import signal
from pathlib import Path

import pytest
import pytorch_checks
from harness import PROGRAMS, ROOT, line_of, succeed

BUILDS = [Path(root) for root in os.environ.get("STACKFALL_PYTORCHES", "").split(":") if root]
LINES = "torch_lines.py"
TENSORS = ["--heap=sample"]
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=BUILDS or [None], ids=lambda root: root and root.name)
def python(request):
    if not request.param:
        assert not os.environ.get("CI"), "CI must test PyTorch"
        pytest.skip("there is no PyTorch without micromamba")
    return request.param / "bin" / "python"


@pytest.fixture(scope="module")
def lines(stackfall, python, scratch):
    path = scratch / f"torch-{python.parent.parent.name}.sfall"
    result = succeed([stackfall.command, "record", "-o", path, *TENSORS, python, PROGRAMS / LINES])
    recording = stackfall.open(path)
    recording.result = result
    return recording


def frame(function, marker):
    return f"{function} ({LINES}:{line_of(LINES, marker)})"


def test_the_program_and_its_own_profiler_give_the_same_results(lines, python):
    assert lines.result.stdout == succeed([python, PROGRAMS / LINES]).stdout
    assert "no-backward" not in lines.notes()


def test_operators_have_the_names_that_torch_profiler_gives(lines):
    theirs = set(lines.result.stdout.splitlines()[1].split())
    ours = {
        name
        for stack in lines.folded("--weight", "alloc")
        for name in stack
        if name.startswith("aten::") and "train" in stack
    }
    assert {"aten::linear", "aten::addmm", "aten::max", "aten::to", "aten::std"} <= ours <= theirs


@pytest.mark.parametrize("weight", ["cpu", "alloc"])
def test_the_backward_pass_is_charged_to_the_forward_lines(lines, weight):
    stacks = lines.folded("--weight", weight, "--lines")
    for work, marker, operator in (
        ("AddmmBackward0::apply", "the product", "aten::addmm"),
        ("ConvolutionBackward0::apply", "the convolution", "aten::convolution"),
    ):
        found = [stack for stack in stacks if any(work in name for name in stack)]
        assert found
        for stack in found:
            assert stack[stack.index("[backward]") - 1] == operator
            assert frame("forward", marker) in stack and stack[0] == "_start"


def test_cpu_time_is_summed_by_operator_and_by_module(lines):
    cpu = lines.json()["cpu"]
    operators = {row["name"]: row for row in cpu["operators"]}
    modules = {row["name"]: row for row in cpu["modules"]}
    # The forward operator keeps only autograd's own work, outside the operators that it calls.
    assert operators["aten::addmm"]["backward_seconds"] < operators["aten::addmm"]["seconds"]
    assert operators["aten::mm"]["seconds"] == operators["aten::mm"]["backward_seconds"] > 0
    assert set(modules) == {"Linear", "Conv2d"}
    assert modules["Linear"]["backward_seconds"] >= operators["aten::mm"]["seconds"]
    assert "CPU time by operator" in lines.text("--all")


def test_a_custom_functions_backward_is_charged_to_its_apply(lines):
    inner = frame("Double.backward", "the custom backward")
    found = [stack for stack in lines.folded("--weight", "alloc", "--lines") if inner in stack]
    assert found and all(frame("forward", "the custom forward") in stack for stack in found)


def test_tensors_have_their_sizes_and_a_model_is_no_leak(lines):
    product = frame("forward", "the product")
    made = sum(
        size
        for stack, size in lines.folded("--weight", "alloc", "--lines").items()
        if product in stack and stack[-1] == "[tensor]" and "[backward]" not in stack
    )
    assert made == 153 * 128 * 256 * 4
    tensors = [leak for leak in lines.leaks()["leaks"] if leak["kind"] == "tensor"]
    assert 256 * 256 * 4 in [leak["bytes"] for leak in tensors]
    assert {leak["severity"] for leak in tensors} == {"note"}


def test_a_killed_loop_is_blamed_for_the_graphs_that_it_kept(stackfall, python):
    script = ROOT / "tests" / "gpu" / "kept_graph.py"
    recording = stackfall.record(python, script, 5, options=TENSORS, status=128 + signal.SIGKILL)
    tensors = [leak for leak in recording.leaks()["leaks"] if leak["kind"] == "tensor"]
    pytorch_checks.check_kept_graph(recording, tensors, 5)


@pytest.mark.parametrize("ending, status", [("exit", 0), ("killed", 128 + signal.SIGKILL)])
def test_layers_and_parameters_are_not_taken_for_steps(stackfall, python, ending, status):
    """Each step keeps the inputs of eleven layers, of 256 x 256 floats each."""
    script = "torch_habits.py"
    recording = stackfall.record(python, PROGRAMS / script, ending, options=TENSORS, status=status)
    growth = {}
    for leak in recording.leaks()["leaks"]:
        if leak.get("bytes_per_step", 0) > 1000:
            line = pytorch_checks.own_line({"stack": leak["stack"][::-1]}, script)
            growth[line] = growth.get(line, 0) + leak["bytes_per_step"]
    markers = ("other work follows", "until each epoch ends")
    assert growth == {line_of(script, marker): 11 * 256 * 256 * 4 for marker in markers}


def test_the_test_that_keeps_a_tensor_fails_the_gate(stackfall, python):
    suite = [python, "-m", "pytest", "-p", "no:cacheprovider", PROGRAMS / "torch_suite.py"]
    recording = stackfall.record(*suite, options=TENSORS, env={"PYTHONDONTWRITEBYTECODE": "1"})
    leaks = {
        (leak["test"].split("::")[-1], leak["case"], leak["bytes"], leak["site"]["line"])
        for leak in recording.leaks()["leaks"]
        if leak["kind"] == "tensor" and leak["severity"] == "leak"
    }
    line = line_of("torch_suite.py", "# kept")
    assert leaks == {("test_keeps", "500", 2000, line), ("test_keeps", "700", 2800, line)}
    assert stackfall("leaks", "--fail", recording.path).returncode == 1


def test_recompilations_are_counted_at_the_calling_line(stackfall, python):
    recording = stackfall.record(python, ROOT / "tests" / "gpu" / "compiled.py")
    pytorch_checks.check_recompilations(recording, [*map(float, recording.result.stdout.split())])


def test_a_release_that_is_not_known_runs_unharmed(stackfall, build):
    library = Path("libtorch_cpu.so").absolute()
    build("torch_unknown.c", "-DLIBRARY", "-shared", "-fPIC", output=library)
    program = build("torch_unknown.c", library, output=Path("unknown").absolute())
    recording = stackfall.record(program)
    assert recording.result.stdout == "42\n" and "no-backward" in recording.notes()
    assert succeed([program], env={"LD_PRELOAD": str(stackfall.agent)}).stdout == "42\n"

"""What a recording of gpu/layers.py must show, whether it is fresh or a fixture."""

import re

from harness import line_of

SOURCE = "../gpu/layers.py"


def frame(function, marker):
    return f"{function} (layers.py:{line_of(SOURCE, marker)})"


def check_flame_graph(recording):
    stacks = recording.folded("--weight", "gpu", "--lines")
    assert not [stack for stack in stacks if stack[0] == "[truncated]"]
    assert not [name for stack in stacks for name in stack if name.startswith("_PyEval")]
    kernels = {row["name"].replace(";", ":") for row in recording.json()["gpu"]["activities"]}
    assert {stack[-1] for stack in stacks} <= kernels

    for marker, operator in (("the product", "addmm"), ("the convolution", "conv")):
        forward = [stack for stack in stacks if frame("step", marker) in stack]
        assert forward
        for stack in forward:
            assert stack.index(frame("<module>", "the loop")) < stack.index(frame("step", marker))
        assert [
            stack
            for stack in forward
            if any(name.startswith("at::") and operator in name for name in stack)
            and any(re.match(r"(\w+\.)?forward \(", name) for name in stack)
        ]

    backward = [s for s in stacks if any("Backward0::apply" in name for name in s)]
    assert backward
    for stack in backward:
        assert any("Engine::thread_main" in name for name in stack)
        assert not any("layers.py" in name for name in stack)


def check_pool(recording):
    assert "pool's growth" in recording.notes()["pool"]
    leaks = recording.leaks()["leaks"]
    (large,) = [e for e in leaks if e["kind"] == "cuda_device" and e["bytes"] >= 300 << 20]
    assert large["pooled"] and large["severity"] == "note"
    assert large["site"]["line"] == line_of(SOURCE, "the large tensor")

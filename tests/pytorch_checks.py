"""What recordings of the scripts in gpu/ must show, whether they are fresh or fixtures."""

import re

from harness import line_of, unwrapped

SOURCE = "../gpu/layers.py"


def frame(function, marker):
    return f"{function} (layers.py:{line_of(SOURCE, marker)})"


def check_flame_graph(recording):
    stacks = recording.folded("--weight", "gpu", "--lines")
    assert not [stack for stack in stacks if stack[0] == "[truncated]"]
    assert not [name for stack in stacks for name in stack if name.startswith("_PyEval")]
    kernels = {row["name"].replace(";", ":") for row in recording.json()["gpu"]["activities"]}
    assert {stack[-1] for stack in stacks} <= kernels

    for marker, operator in (("the product", "aten::addmm"), ("the convolution", "aten::conv2d")):
        forward = [stack for stack in stacks if frame("step", marker) in stack]
        assert forward
        for stack in forward:
            assert stack.index(frame("<module>", "the loop")) < stack.index(frame("step", marker))
        for is_backward in (False, True):
            assert [
                stack
                for stack in forward
                if operator in stack
                and ("[backward]" in stack) == is_backward
                and any(re.match(r"\w+\.forward \(", name) for name in stack)
            ]

    backward = [s for s in stacks if any("Backward0::apply" in name for name in s)]
    assert backward
    for stack in backward:
        assert "[backward]" in stack and frame("<module>", "the loop") in stack


def check_large_tensor(recording):
    leaks = recording.leaks()
    assert leaks["gap"] is None and {leak["severity"] for leak in leaks["leaks"]} == {"note"}
    (large,) = [e for e in leaks["leaks"] if e["kind"] == "tensor" and e["bytes"] == 300 << 20]
    assert (large["site"]["line"], large["operator"]) == (
        line_of(SOURCE, "the large tensor"),
        "aten::empty",
    )


def by_line(holders, key):
    sums = {}
    for holder in holders:
        sums[holder["site"]["line"]] = sums.get(holder["site"]["line"], 0) + holder[key]
    return sums


def check_kept_graph(recording, holders, steps):
    """Each step keeps the 2048 x 2048 floats that ReLU gave, and its batch of 2048 x 512."""
    guilty, batch, innocent = (
        line_of("../gpu/kept_graph.py", marker) for marker in ("guilty", "the batch", "innocent")
    )
    held, growth = by_line(holders, "bytes"), by_line(holders, "bytes_per_step")
    assert max(held, key=held.get) == guilty and innocent not in held
    assert held[guilty] >= steps * (16 << 20)
    assert {line for line in growth if growth[line]} == {guilty, batch}
    assert abs(growth[guilty] / (16 << 20) - 1) < 0.15
    text = unwrapped(recording.text())
    assert f"Look at step (kept_graph.py:{guilty}): its tensors grew by" in text
    assert "No leaks" not in text and f"kept_graph.py:{innocent})" not in text.split("Start-up")[0]


def check_out_of_memory(recording, allocated, reserved, steps):
    (failure,) = recording.leaks()["allocation_failures"]
    assert (failure["held_bytes"], failure["reserved_bytes"]) == (allocated, reserved)
    check_kept_graph(recording, failure["holders"], steps)
    assert "fragmented" in recording.text()


def check_killed(recording, allocated, reserved, steps):
    leaks = recording.leaks()
    (pool,) = leaks["tensor_pools"]
    assert (pool["held_bytes"], pool["reserved_bytes"]) == (allocated, reserved)
    check_kept_graph(recording, [e for e in leaks["leaks"] if e["kind"] == "tensor"], steps)
    assert "PyTorch had cached another" in unwrapped(recording.text())


def own_line(row, script):
    return next(f["line"] for f in row["stack"] if (f["file"] or "").endswith(script))


def check_stalled(recording):
    gpu = recording.json()["gpu"]
    steps = gpu["steps"]
    assert steps["count"] in (29, 30)
    assert 0.005 <= steps["idle_seconds"]["after_wait"] < 0.008
    assert (
        abs(steps["busy_seconds"] + sum(steps["idle_seconds"].values()) - steps["seconds"]) < 1e-6
    )
    (stall,) = [finding for finding in gpu["findings"] if finding["kind"] == "stall"]
    assert own_line(stall, "stalled.py") == line_of("../gpu/stalled.py", "the stall")
    assert stall["text"].startswith("aten::item in") and stall["count"] >= 28

    ranges = {row["name"]: row["gpu_seconds"] for row in gpu["ranges"]}
    backward = sum(row["backward_seconds"] for row in gpu["operators"])
    assert backward > ranges["forward"] and abs(ranges["backward"] / backward - 1) < 0.01
    modules = {row["name"]: row for row in gpu["modules"]}
    assert set(modules) == {"Sequential", "Linear"}
    assert modules["Linear"]["self_seconds"] == modules["Sequential"]["seconds"] > backward


def check_collectives(recording):
    gpu = recording.json()["gpu"]
    (row,) = gpu["collectives"]
    assert (row["name"], row["calls"], row["bytes"]) == ("ncclAllReduce", 40, 40 << 20)
    assert own_line(row, "collectives.py") == line_of("../gpu/collectives.py", "the collective")
    late = gpu["late_ranks"][0]
    assert late["rank"] == 1 and late["count"] >= 18 and 0.45 < late["seconds"] < 0.9
    assert "The other ranks wait for rank 1" in unwrapped(recording.text())


def check_recompilations(recording, seconds):
    """`seconds` are the program's own times for its three calls that compile."""
    rows = recording.json()["gpu"]["compilations"]
    call = ("train", line_of("../gpu/compiled.py", "the call"))
    assert all(call in [(f["function"], f["line"]) for f in row["stack"]] for row in rows)
    assert sum(row["recompilations"] for row in rows) == 2
    assert 0.7 < sum(row["seconds"] for row in rows) / sum(seconds) < 1.01
    assert "torch.compile made 2 recompilations" in unwrapped(recording.text("--all"))


def check_starved(recording, way):
    script = "../gpu/starved.py"
    slow = line_of(script, "the slow read" if way == "sleep" else "the slow decoding")
    lines = [line for line in recording.text().splitlines() if line.strip()]
    head = unwrapped("\n".join(lines[:10]))
    assert f"starved.py:{line_of(script, '# the loader')}" in head, head
    assert f"starved.py:{slow}" in head and "DataLoaderIter" in head, head

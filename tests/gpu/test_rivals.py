"""The program's own tools win over Stackfall's use of CUPTI."""

import re
import sys
from pathlib import Path

import pytest
from harness import execute, succeed

HERE = Path(__file__).parent


@pytest.fixture
def rival(build):
    return build(HERE / "rival.cu", "-lcupti", "-ldl")


@pytest.mark.parametrize("when", ["first", "late"])
@pytest.mark.parametrize("way", ["linked", "dlsym", "v2", "activity"])
def test_another_profiler_gets_all_its_events(stackfall, rival, way, when):
    bare = succeed([rival, way, when]).stdout
    recording = stackfall.record(rival, way, when)
    assert recording.result.stdout == bare and bare.endswith(" 7 kernels\n")
    assert "stepped aside" in recording.notes()["other-profiler"]
    if when == "late":
        (kernel,) = recording.json()["gpu"]["activities"]
        assert (kernel["name"], kernel["timed"]) == ("before()", 3)
        assert "Leaked" not in recording.read("leaks")


def test_torch_profiler_gets_all_its_events(stackfall):
    pytest.importorskip("torch")
    command = [sys.executable, HERE / "training.py", "profile"]
    recording = stackfall.record(*command, timeout=300)
    assert int(recording.result.stdout) == int(succeed(command).stdout) > 1000
    assert "stepped aside" in recording.notes()["other-profiler"]


def test_a_kernels_fault_leaves_the_core_dump_that_was_asked_for(stackfall, rival):
    """Some virtual machines never write a dump. Beside CUPTI, the driver says that it won't."""

    def dumping(name):
        return {"CUDA_ENABLE_COREDUMP_ON_EXCEPTION": "1", "CUDA_COREDUMP_FILE": name}

    bare = execute([rival, "fault"], env=dumping("bare.dump"))
    status = bare.returncode if bare.returncode >= 0 else 128 - bare.returncode
    recording = stackfall.record(rival, "fault", env=dumping("recorded.dump"), status=status)
    assert Path("recorded.dump").exists() == Path("bare.dump").exists()
    assert "Disabling coredump" not in recording.result.stdout + recording.result.stderr
    assert "CUDA_ENABLE_COREDUMP_ON_EXCEPTION" in recording.notes()["other-profiler"]


def test_records_do_not_pile_up_behind_an_endless_kernel(stackfall, rival):
    recording = stackfall.record(rival, "endless")
    rows = {row["name"]: row for row in recording.json()["gpu"]["activities"]}
    print(f"grew by {recording.result.stdout.strip()} MB; {rows['during()']['timed']} timed")
    assert int(recording.result.stdout) < 64 and rows["during()"]["timed"] > 100_000
    assert rows["endless(int volatile*)"]["timed"] == 1
    assert rows["before()"]["timed"] == 3, recording.notes()
    assert "backlog" in recording.notes()


def test_a_deep_queue_that_moves_is_traced_whole(stackfall, rival):
    recording = stackfall.record(rival, "graphs")
    (row,) = recording.json()["gpu"]["activities"]
    notes = recording.notes()
    print(row["timed"], notes)
    # CUPTI 13.0 gives about one in ten million of these kernels a time that cannot be true.
    impossible = int(re.search(r"\d+", notes.get("impossible-time", "0"))[0])
    assert row["calls"] == row["timed"] + impossible == 1_000_000 and impossible <= 2
    assert "backlog" not in notes

"""Each allocation and each write fails in turn: a clear error or a counted loss, never a crash.
Outside a soak, a seeded few of them do."""

import random
import re
import shutil
from pathlib import Path

import pytest
from harness import ROOT, SOAK, execute, succeed

pytestmark = pytest.mark.soak

FROZEN = ROOT / "tests" / "fixtures" / "version-1"
EXPORTS = "html chrome pprof speedscope folded sqlite junit nvvp".split()
READERS = {
    "report": ["report"],
    "json": ["report", "--json"],
    "leaks": ["leaks"],
    "diff": ["diff", "r.sfall"],
    "top": ["top", "-n", "1"],
    "nvprof": ["nvprof", "-i"],
    **{form: ["export", "--format", form, "-o", "out"] for form in EXPORTS},
}


def turns(count, few=12):
    assert count
    every = range(1, count + 1)
    return every if SOAK else random.Random(1).sample(every, min(few, count))


def assert_whole_or_explained(result, is_whole, turn):
    if result.returncode == 0:
        assert is_whole(), turn
    else:
        assert 0 < result.returncode < 128, (turn, result.stderr)
        assert re.search("^(stackfall|=+ Error): .", result.stderr, re.M), (turn, result.stderr)


def output_of(result):
    """Takes the file away, for the next turn."""
    written = Path("out").read_bytes() if Path("out").exists() else None
    Path("out").unlink(missing_ok=True)
    assert [path.name for path in Path().iterdir() if path.name != "trace"] == ["r.sfall"]
    return result.stdout, written


def reader(stackfall, name):
    source = "cuda" if name in ("nvprof", "nvvp") else "opencl"
    shutil.copytree(FROZEN / f"{source}.sealed.sfall", "r.sfall")
    return [stackfall.command, *READERS[name], "r.sfall"]


def failing_allocations(build, command, few=12):
    """Yields each turn and its result. The first has no failure."""
    library = build("failing_malloc.c", "-shared", "-fPIC")
    first = succeed(command, env={"LD_PRELOAD": str(library), "FAIL_AT": "0"})
    yield 0, first
    count = int(re.search(r"(\d+) allocations", first.stderr)[1])
    for turn in turns(count, few):
        yield turn, execute(command, env={"LD_PRELOAD": str(library), "FAIL_AT": str(turn)})
    print(count, "allocations")


def failing_calls(command, call, error, *options):
    """The same for a system call. strace counts those of each thread apart."""
    strace = ["strace", "-o", "trace", *options, f"-etrace={call}"]
    yield 0, succeed([*strace, *command])
    lines = re.findall(rf"^(\d*) *{call}\(", Path("trace").read_text(), re.M)
    count = max(map(lines.count, set(lines)))
    for turn in turns(count, 6):
        yield turn, execute([*strace, f"-einject={call}:error={error}:when={turn}", *command])
    print(count, call)


def check_reader(results):
    expected = output_of(next(results)[1])
    for turn, result in results:
        found = output_of(result)
        assert_whole_or_explained(result, lambda: found == expected, turn)
        assert result.returncode == 0 or found[1] is None, turn


@pytest.mark.parametrize("name", READERS)
def test_a_reader_runs_out_of_memory(stackfall, build, name):
    check_reader(failing_allocations(build, reader(stackfall, name)))


def test_an_import_runs_out_of_memory(stackfall, build, tmp_path_factory):
    database = tmp_path_factory.mktemp("import") / "r.nvvp"
    succeed(reader(stackfall, "nvvp"))
    shutil.move("out", database)
    check_reader(failing_allocations(build, [stackfall.command, "nvprof", "-i", database]))


@pytest.mark.parametrize("name", [name for name in READERS if name != "nvprof"])
def test_a_reader_cannot_write(stackfall, name):
    call = "pwrite64" if name in ("sqlite", "nvvp") else "write"
    check_reader(failing_calls(reader(stackfall, name), call, "ENOSPC"))


@pytest.mark.slow
@pytest.mark.parametrize("call", ["malloc", "write", "rename", "openat", "pread64"])
def test_sealing_that_fails_loses_nothing(stackfall, build, call):
    program = build("call_graph.c", "-static-libgcc")
    original = stackfall.preload(program)
    expected = original.folded()
    recording = stackfall.open(shutil.copytree(original.path, "r.sfall"))
    command = [stackfall.command, "seal", recording.path]
    results = (
        failing_allocations(build, command)
        if call == "malloc"
        else failing_calls(command, call, "EIO")
    )
    for turn, result in results:
        if "error while loading shared libraries" not in result.stderr:
            assert_whole_or_explained(result, lambda: True, turn)
        assert recording.folded() == expected, turn
        shutil.rmtree(recording.path)
        shutil.copytree(original.path, recording.path)


def test_the_launcher_runs_out_of_memory(stackfall, build):
    command = [stackfall.command, "run", "--force", "-o", "r.sfall", "echo", "ran"]
    for turn, result in failing_allocations(build, command, 30):
        assert_whole_or_explained(result, lambda: result.stdout == "ran\n", turn)


@pytest.mark.parametrize(
    "call, error",
    [("fallocate", "ENOSPC"), ("pwrite64", "ENOSPC"), ("mmap", "ENOMEM"), ("openat", "EMFILE")],
)
def test_the_agent_counts_what_it_could_not_write(stackfall, build, call, error):
    Path("counters").write_bytes(bytes(48))
    program = build("counted.c", f"-I{ROOT / 'include'}")
    hooks = stackfall.agent.with_name("libstackfall-heap.so")
    variables = [
        f"LD_PRELOAD={stackfall.agent}:{hooks}",
        "STACKFALL_OUTPUT=r.sfall",
        "STACKFALL_HEAP=1",
    ]
    options = ["-f", *[f"-E{variable}" for variable in variables]]
    recording = stackfall.open("r.sfall")
    for turn, result in failing_calls([program, "counters", 3000], call, error, *options):
        # The loader and the program meet some of the failures themselves. Without its first
        # mapping, the loader crashes before it has opened any library.
        is_loaders = (call, turn) == ("mmap", 1)
        assert result.returncode in (0, 1, 127) or is_loaders, (turn, result.stderr)
        if result.returncode == 0 and not re.search("not recording|preloaded", result.stderr):
            report = recording.json()
            marks = sum(row["calls"] for row in report["gpu"]["ranges"])
            assert marks == 9000 or 0 < 9000 - marks <= report["lost"] or not report["heap"], turn
            assert marks == 9000 or report["lost"], turn
        shutil.rmtree(recording.path, ignore_errors=True)

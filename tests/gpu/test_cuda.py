"""CUDA on a real GPU. Set STACKFALL_KEEP to a directory to keep recordings for fixtures."""

import signal
import sys
from pathlib import Path

import pytest
from cuda_checks import check_vector_add_migrations
from harness import ROOT, line_of, succeed

VECTOR_ADD = ROOT / "examples" / "vector_add.cu"
LAUNCHES = Path(__file__).with_name("launches.cu")
ADD = "add(int, float const*, float*)"
STEP = "step(int*)"


def tables(recording):
    gpu = recording.json()["gpu"]
    return [{row["name"]: row for row in gpu[table]} for table in ("activities", "api")]


def launch_calls(api):
    return sum(row["calls"] for name, row in api.items() if "cudaLaunchKernel" in name)


@pytest.mark.parametrize("runtime", ["static", "shared"])
@pytest.mark.parametrize("ending", ["exit", "crash"])
def test_vector_add_has_its_tables(stackfall, build, ending, runtime):
    program = build(VECTOR_ADD, "-cudart", runtime)
    status = 128 + signal.SIGSEGV if ending == "crash" else 0
    recording = stackfall.record(program, ending, verb="run", status=status)
    if runtime == "static":
        recording.keep(f"migrations_{ending}")
        print(recording.result.stderr)

    assert recording.result.stdout == "y[0] = 12\n"
    for expected in ("GPU activities", " add ", "API calls", "cudaMallocManaged", "Unified memory"):
        assert expected in recording.result.stderr
    activities, api = tables(recording)
    assert (activities[ADD]["calls"], activities[ADD]["timed"]) == (10, 10)
    assert activities[ADD]["seconds"] > 0
    caller = activities[ADD]["stack"][0]
    assert (caller["function"], caller["line"]) == ("main", line_of(VECTOR_ADD, "add<<<"))
    assert activities[ADD]["stack"][-1]["function"] == "_start"
    assert launch_calls(api) == 10
    check_vector_add_migrations(recording.json()["gpu"])
    assert [api[name]["calls"] for name in ("cudaMallocManaged", "cudaFree")] == [2, 2]
    assert api["cudaLaunchKernel"]["stack"][0] == caller
    assert not {"cuLaunchKernel", "cuKernelGetName"} & set(api)
    if ending == "crash":
        crash = recording.json()["processes"][0]["crash"]
        assert crash["stack"][0]["line"] == line_of(VECTOR_ADD, "// freed")
        assert crash["inside"] is None


@pytest.mark.parametrize(
    "mode, status",
    [
        ("return", 0),
        ("_exit", 0),
        ("reset", 0),
        ("fork", 0),
        ("refused", 0),
        ("abort", 128 + signal.SIGABRT),
        ("term", 128 + signal.SIGTERM),
        ("late-kill", 128 + signal.SIGKILL),
    ],
)
def test_every_finished_kernel_is_timed(stackfall, build, mode, status):
    recording = stackfall.record(build(LAUNCHES), mode, status=status)
    activities, api = tables(recording)
    assert recording.result.stdout == "1000\n"
    assert (activities[STEP]["calls"], activities[STEP]["timed"]) == (1000, 1000)
    assert activities["[CUDA memcpy DtoH]"]["bytes"] == 4
    assert activities["[CUDA memset]"]["calls"] == 1
    assert sum(row["failed"] for row in api.values()) == (mode == "refused")
    assert recording.json()["lost"] == 0
    assert "late-flush" not in recording.notes()


def test_a_reset_keeps_the_time_of_the_kernel_that_it_waits_for(stackfall, build):
    activities = tables(stackfall.record(build(LAUNCHES), "early-reset"))[0]
    assert activities["wait_for(long long)"]["timed"] == 1
    assert activities["wait_for(long long)"]["seconds"] > 0.1


def test_sigkill_keeps_every_launch(stackfall, build):
    activities, api = tables(stackfall.record(build(LAUNCHES), "kill", status=128 + signal.SIGKILL))
    assert activities[STEP]["calls"] == launch_calls(api) == 1000


def test_an_illegal_access_spares_the_earlier_timings(stackfall, build):
    activities, api = tables(stackfall.record(build(LAUNCHES), "illegal", status=3))
    assert (activities[STEP]["calls"], activities[STEP]["timed"]) == (1001, 1000)
    assert api["cudaDeviceSynchronize"]["failed"] == 1


def test_captured_launches_count_when_their_graph_runs(stackfall, build):
    recording = stackfall.record(build(LAUNCHES), "graph")
    step = tables(recording)[0][STEP]
    assert step["calls"] == step["timed"] == int(recording.result.stdout) == 1100


def test_every_activity_hangs_under_the_stack_that_launched_it(stackfall, build):
    recording = stackfall.record(build(LAUNCHES), "graph")
    launches = recording.json()["gpu"]["launches"]
    assert sorted((row["name"], row["stack"][0]["line"], row["timed"]) for row in launches) == [
        ("[CUDA memcpy DtoH]", line_of(LAUNCHES, "cudaMemcpy("), 1),
        ("[CUDA memset]", line_of(LAUNCHES, "cudaMemset("), 1),
        (STEP, line_of(LAUNCHES, "// the launch"), 400),
        (STEP, line_of(LAUNCHES, "// the launch"), 600),
        (STEP, line_of(LAUNCHES, "cudaGraphLaunch("), 100),
    ]
    folded = recording.folded("--weight", "gpu")
    assert ("replay_graph", "cudaGraphLaunch", STEP) in {stack[-3:] for stack in folded}
    assert sum(folded.values()) == pytest.approx(
        1e6 * sum(row["seconds"] for row in launches), abs=1
    )


def test_kernel_time_agrees_with_cuda_events(stackfall, build):
    recording = stackfall.record(build(LAUNCHES), "events")
    measured = float(recording.result.stdout.split()[1])
    seconds = tables(recording)[0]["wait_for(long long)"]["seconds"]
    assert seconds == pytest.approx(measured, rel=0.05)


def test_cuda_is_recorded_without_the_launcher(stackfall, build):
    assert tables(stackfall.preload(build(LAUNCHES)))[0][STEP]["timed"] == 1000


def test_no_cuda_steps_aside(stackfall, build):
    assert tables(stackfall.record(build(LAUNCHES), options=["--no-cuda"])) == [{}, {}]


def test_a_missing_cupti_is_explained(stackfall, build):
    recording = stackfall.record(build(LAUNCHES), env={"STACKFALL_CUPTI": "/no/libcupti.so"})
    assert recording.result.stdout == "1000\n"
    assert "STACKFALL_CUPTI" in recording.notes()["no-cuda"]


def test_pytorch_runs_with_its_own_cupti(stackfall):
    pytest.importorskip("torch")
    script = "import torch\nx = torch.ones(999, device='cuda')\nfor _ in range(50): x.sin_()\n"
    recording = stackfall.record(sys.executable, "-c", script + "torch.cuda.synchronize()")
    sines = [row for name, row in tables(recording)[0].items() if "sin_kernel" in name]
    assert [(row["calls"], row["timed"]) for row in sines] == [(50, 50)]
    cpu = recording.json()["cpu"]
    assert cpu["complete"] >= 0.99 * cpu["samples"] > 0


def test_doctor_finds_the_driver_and_cupti(stackfall):
    assert "ok    CUDA" in succeed([stackfall.command, "doctor"]).stdout


def test_queries_are_counted_only_on_request(stackfall, build):
    program = build(LAUNCHES)
    usual = tables(stackfall.record(program, "events"))[1]
    every = tables(stackfall.record(program, "events", options=["--cuda-api", "all"]))[1]
    assert "cudaFuncGetAttributes" in set(every) - set(usual)
    assert launch_calls(usual) == launch_calls(every) > 0

"""The CUDA probe's own logic against a stand-in for CUPTI, and recordings from a real GPU."""

import signal
import sqlite3
from pathlib import Path

import pytest
from harness import ROOT, line_of, succeed, unwrapped

KERNEL = "step(int*)"


@pytest.fixture
def with_cupti(build, cuda_headers):
    """The compiler's flags for a program that uses the stand-in."""
    flags = ["-shared", "-fPIC", "-Wl,-soname,libcupti.so.13", *cuda_headers]
    library = build("stand_in_cupti.c", *flags)
    cupti = library.with_name("libcupti.so.13")
    if not cupti.exists():
        cupti.hardlink_to(library)
    return [cupti, f"-Wl,-rpath,{cupti.parent}", *cuda_headers]


@pytest.fixture
def client(build, with_cupti):
    return build("stand_in_client.c", *with_cupti)


@pytest.fixture
def loops(stackfall, build, with_cupti):
    def record(mode, library="libnccl.so", behaviour=""):
        library = Path(library).absolute()
        build("stand_in_loops.c", "-DLIBRARY", "-shared", "-fPIC", *with_cupti, output=library)
        program = build("stand_in_loops.c", library, *with_cupti)
        return stackfall.record(program, mode, env={"STAND_IN": behaviour})

    return record


@pytest.fixture
def launch(stackfall, client):
    def run(number=0, behaviour="", env={}, **options):
        options.setdefault("status", 128 + number if number else 0)
        return stackfall.record(
            client, "_Z4stepPi", int(number), env={"STAND_IN": behaviour, **env}, **options
        )

    return run


def only_row(recording, table):
    (row,) = recording.json()["gpu"][table]
    return row


@pytest.mark.parametrize("number", [0, signal.SIGSEGV, signal.SIGTERM])
def test_the_last_flush_times_every_kernel(launch, number):
    recording = launch(number)
    kernel = only_row(recording, "activities")
    assert (kernel["name"], kernel["calls"], kernel["timed"]) == (KERNEL, 100, 100)
    assert kernel["seconds"] == pytest.approx(100 * 2e-6)
    assert kernel["stack"][0]["line"] == line_of("stand_in_client.c", "the launch")
    call = only_row(recording, "api")
    assert (call["name"], call["calls"], call["failed"]) == ("cudaLaunchKernel", 101, 1)


def test_queries_are_all_counted_and_the_first_and_the_failed_have_stacks(launch):
    recording = launch(env={"QUERIES": "1"})
    (call,) = [row for row in recording.json()["gpu"]["api"] if row["name"] == "cudaGetLastError"]
    assert (call["calls"], call["failed"]) == (51, 1)
    assert call["stack"][0]["line"] == line_of("stand_in_client.c", "the queries")
    lines = [row["stack"][0]["line"] for row in recording.leaks()["failed_calls"]]
    assert line_of("stand_in_client.c", "the failed query") in lines


def test_a_kernel_with_the_correlation_of_the_drivers_call_counts_once(launch):
    recording = launch(behaviour="renumber")
    kernel = only_row(recording, "activities")
    assert (kernel["calls"], kernel["timed"]) == (100, 100)
    assert "unreported" not in recording.notes()
    assert recording.read("export", "--format", "chrome").count('"ph": "f"') == 100


@pytest.mark.parametrize("behaviour, env", [("too long", {"WAIT": "1"}), ("too late", {})])
def test_a_time_that_contradicts_the_host_is_left_out(launch, behaviour, env):
    recording = launch(behaviour=behaviour, env=env)
    kernel = only_row(recording, "activities")
    assert (kernel["calls"], kernel["timed"]) == (100, 99)
    assert kernel["seconds"] == pytest.approx(99 * 2e-6)
    assert recording.notes().keys() & {"impossible-time", "untimed"} == {"impossible-time"}
    assert recording.json()["gpu"]["unfinished"] == []


def test_a_long_time_that_nothing_contradicts_is_counted(launch):
    assert only_row(launch(behaviour="too long"), "activities")["seconds"] > 0.25


def leaked_bytes(recording, kind):
    return sorted(leak["bytes"] for leak in recording.leaks()["leaks"] if leak["kind"] == kind)


def test_memory_of_the_host_is_not_the_devices(launch):
    recording = launch(env={"FREE": "0"})
    assert leaked_bytes(recording, "cuda_pinned") == [200, 300]
    assert leaked_bytes(recording, "cuda_device") == []


def test_a_free_that_fails_during_a_capture_frees_nothing_and_is_no_mistake(launch):
    recording = launch(env={"FREE": "900"})
    assert leaked_bytes(recording, "cuda_device") == [100]
    assert recording.leaks()["misuse"] == []


@pytest.mark.parametrize("error", [226, 700, 721, 810, 911])
def test_an_error_that_sticks_is_a_fault(launch, error):
    recording = launch(env={"FREE": str(error)})
    assert len(recording.json()["gpu"]["faults"]) == 1
    assert leaked_bytes(recording, "cuda_device") == []


def test_nvprof_exports_the_names_that_options_give(stackfall, client):
    names = ["--process-name", "rank %%", "--context-name", "c%i", "--stream-name", "s%i"]
    succeed([stackfall.command, "nvprof", "-o", "named.nvvp", *names, client, "_Z4stepPi", "0"])
    query = (
        "select objectKind, value from CUPTI_ACTIVITY_KIND_NAME"
        " join StringTable on name = StringTable._id_"
    )
    assert dict(sqlite3.connect("named.nvvp").execute(query)) == {1: "rank %", 4: "c0", 5: "s0"}


def test_sigkill_keeps_launches_and_does_not_show_them_as_zero(launch):
    recording = launch(signal.SIGKILL)
    kernel = only_row(recording, "activities")
    assert (kernel["calls"], kernel["timed"], kernel["seconds"]) == (100, 0, None)
    assert "[100 untimed]" in recording.text()


def test_timings_are_collected_while_the_program_runs(launch):
    assert only_row(launch(signal.SIGKILL, "prompt"), "activities")["timed"] == 100


def test_a_flush_that_hangs_does_not_keep_the_program_alive(launch):
    assert "late-flush" in launch(signal.SIGSEGV, "hang").notes()


def test_dropped_records_are_counted(launch):
    assert launch(behaviour="drop").json()["lost"] == 7


def test_another_subscriber_is_explained(launch):
    assert "MULTIPLE_SUBSCRIBERS" in launch(behaviour="busy").result.stderr


@pytest.mark.parametrize("way", ["linked", "dlsym"])
@pytest.mark.parametrize("launches", [0, 50])
def test_another_profiler_gets_cupti(launch, way, launches):
    recording = launch(env={"RIVAL": way, "RIVAL_AT": str(launches)})
    assert recording.result.stdout == "subscribed: 0\n"
    assert ("after the first" in recording.notes()["other-profiler"]) == bool(launches)
    if launches:
        assert only_row(recording, "activities")["timed"] == launches
        assert "after the first 0.0" not in recording.notes()["other-profiler"]


def test_cupti_is_left_alone_when_a_core_dump_is_wanted(launch):
    recording = launch(behaviour="crash", env={"CUDA_ENABLE_COREDUMP_ON_EXCEPTION": "1"})
    assert "CUDA_ENABLE_COREDUMP_ON_EXCEPTION" in recording.notes()["other-profiler"]


def test_records_that_never_come_are_explained(launch):
    assert "never reported on 100 launches" in launch(behaviour="mute").notes()["unreported"]


def test_buffers_that_another_profiler_frees_are_left_alone(launch):
    assert launch(behaviour="theft").json()["processes"][0]["exit"] == 0


def test_records_before_a_stuck_kernel_are_read_in_place_and_only_once(launch):
    killed = launch(signal.SIGKILL, "stuck")
    kernel = only_row(killed, "activities")
    assert (kernel["calls"], kernel["timed"]) == (100, 60)
    assert only_row(killed, "unfinished")["behind"] == 39
    kernel = only_row(launch(signal.SIGTERM, "stuck"), "activities")
    assert (kernel["calls"], kernel["timed"]) == (100, 100)


def test_a_crash_inside_cupti_is_reported_with_the_switch(launch):
    recording = launch(behaviour="crash", status=128 + signal.SIGABRT)
    assert recording.json()["processes"][0]["crash"]["inside"] == "cupti"
    assert "--no-cuda" in recording.notes()["profiler-crash"]
    assert launch(behaviour="crash", options=["--no-cuda"]).json()["gpu"]["api"] == []


@pytest.mark.parametrize("ending", ["exit", "crash"])
def test_a_real_vector_add_opens_without_its_machine(stackfall, ending):
    recording = stackfall.open(ROOT / "tests" / "fixtures" / f"vector_add_{ending}.sfall")
    kernel = only_row(recording, "activities")
    assert (kernel["name"], kernel["timed"]) == ("add(int, float const*, float*)", 10)
    assert kernel["stack"][0]["function"] == "main"
    api = {row["name"]: row for row in recording.json()["gpu"]["api"]}
    assert [api[name]["calls"] for name in ("cudaMallocManaged", "cudaLaunchKernel")] == [2, 10]
    assert {row["stack"][0]["function"] for row in api.values()} == {"main"}
    assert recording.json()["processes"][0]["signal"] == (11 if ending == "crash" else None)
    assert not recording.notes().keys() & {"missing-file", "changed-file", "damaged"}


def test_a_cuda_program_that_never_starts_cuda_is_explained(stackfall, build):
    Path("kernel.c").write_text('__attribute__((section(".nv_fatbin"))) char code; int main() {}')
    program = build(Path("kernel.c").absolute())
    assert "has no CUDA activity: " in stackfall.record(program).result.stderr
    assert "has no CUDA activity: " in stackfall("nvprof", program).stderr
    assert stackfall.record(program, options=["--no-cuda"]).result.stderr == ""


def test_a_gap_before_the_loop_is_start_up_and_the_loops_own_is_the_finding(loops):
    recording = loops("slow_start")
    (finding,) = recording.json()["gpu"]["findings"]
    assert (finding["kind"], finding["count"]) == ("gpu-idle", 49)
    assert finding["stack"][0]["function"] == "prepare_batch"
    text = unwrapped(recording.text())
    assert "largest part is load_model" in text and "Hottest: prepare_batch" in text


@pytest.mark.parametrize("behaviour", ["", "graphs"])
def test_only_a_loop_of_plain_launches_is_told_to_use_a_graph(loops, behaviour):
    findings = loops("tiny_launches", behaviour=behaviour).json()["gpu"]["findings"]
    (text,) = [finding["text"] for finding in findings if finding["kind"] == "launch-bound"]
    assert ("replay them as a graph" in text) == (not behaviour)
    assert ("more work into each graph" in text) == bool(behaviour)


@pytest.mark.parametrize("library, count", [("libnccl.so", 0), ("libmine.so", 1)])
def test_the_set_up_of_nccl_is_not_steady_growth(loops, library, count):
    assert loops("set_up", library).text().count("Grew steadily") == count

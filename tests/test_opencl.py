"""Getting into OpenCL, timing it and limiting it, on PoCL."""

import os
import re
from pathlib import Path

import pytest
from harness import ROOT, execute, line_of, succeed, unwrapped
from opencl_checks import CHECKS, LEAKS, LIBRARY, WORK, serious

CONDA = Path(os.environ["STACKFALL_OPENCL_LOADERS"])
LOADERS = {
    "debian": Path("/usr/lib/x86_64-linux-gnu/libOpenCL.so.1"),
    "conda": CONDA / "lib" / "libOpenCL.so.1",
    "nvidia": CONDA / "targets" / "x86_64-linux" / "lib" / "libOpenCL.so.1",
}
VENDORS = {"OCL_ICD_VENDORS": "/etc/OpenCL/vendors/"}


def loader_path(name):
    if not LOADERS[name].exists() and not os.environ.get("CI"):
        pytest.skip("conda-forge's OpenCL loaders are not installed")
    return LOADERS[name].resolve(strict=True)


def with_loader(name):
    Path(name).mkdir()
    Path(name, "libOpenCL.so.1").symlink_to(loader_path(name))
    return {"LD_LIBRARY_PATH": str(Path(name).resolve()), **VENDORS}


def leaked_bytes(recording):
    return sum(leak["bytes"] for leak in recording.leaks()["leaks"])


def calls(recording):
    return {row["name"]: row["calls"] for row in recording.json()["gpu"]["api"]}


@pytest.mark.slow
@pytest.mark.parametrize("loader", ["debian", "nvidia"])
@pytest.mark.parametrize("check", CHECKS)
def test_under_each_loader(stackfall, build, check, loader):
    check(stackfall, build, with_loader(loader))


def test_every_function_of_opencl_3_is_in_the_table():
    header = Path("/usr/include/CL/cl.h").read_text()
    functions = set(re.findall(r"^(?:\s*|extern.* )(cl[A-Z]\w+)\(", header, re.M))
    table = Path(__file__).parent.parent / "src" / "record" / "probes" / "opencl" / "api.h"
    assert len(functions) > 110
    assert not functions - set(re.findall(r"\bcl[A-Z]\w+", table.read_text()))


@pytest.mark.parametrize(
    "names", ["debian", "conda", "nvidia", "debian nvidia", "nvidia debian", "debian conda nvidia"]
)
def test_loaders_opened_by_path_are_each_counted_once(stackfall, build, names):
    paths = [loader_path(name) for name in names.split()]
    recording = stackfall.record(build("opencl_loaders.c"), *paths, env=VENDORS)
    assert recording.result.stdout == execute(recording.result.args[5:], env=VENDORS).stdout
    assert leaked_bytes(recording) == sum(1000 * (i + 1) for i in range(len(paths)))
    assert calls(recording)["clEnqueueWriteBuffer"] == len(paths)
    assert "clGetEventInfo" not in calls(recording)
    assert "opencl-unseen" not in recording.notes()


def test_a_program_that_drops_the_layer_is_still_seen(stackfall, build):
    program = ["env", "-u", "OPENCL_LAYERS", build("opencl_loaders.c"), loader_path("debian")]
    assert leaked_bytes(stackfall.record(*program)) == 1000


def test_the_drivers_that_the_user_names_are_the_only_ones(stackfall, build):
    Path("none").mkdir()
    driver = Path("/etc/OpenCL/vendors/pocl.icd").read_text().strip()
    env = {"OCL_ICD_VENDORS": "none/", "OCL_ICD_FILENAMES": driver}
    recording = stackfall.record(build("opencl_loaders.c"), loader_path("nvidia"), env=env)
    assert (recording.result.stdout, leaked_bytes(recording)) == ("1 platforms\n", 1000)
    stackfall.record(build("opencl_loaders.c"), loader_path("debian"), env=env, status=70)


def test_another_layer_keeps_working(stackfall, build):
    env = {"OPENCL_LAYERS": str(build("opencl_layer.c", "-shared", "-fPIC"))}
    recording = stackfall.record(build("opencl_loaders.c"), loader_path("debian"), env=env)
    assert "the other layer" in recording.result.stdout
    assert leaked_bytes(recording) == 1000


@pytest.mark.parametrize("loader", ["debian", "nvidia"])
def test_the_bare_agent_sees_opencl(stackfall, build, loader):
    recording = stackfall.preload(build("opencl_loaders.c"), loader_path(loader), env=VENDORS)
    assert leaked_bytes(recording) == 1000


@pytest.mark.parametrize("how", ["IDLE", "DEEPBIND"])
def test_opencl_that_was_loaded_but_not_seen_is_reported(stackfall, build, how):
    recording = stackfall.record(build("opencl_loaders.c"), loader_path("nvidia"), env={how: "1"})
    assert "no call of it was seen" in recording.notes()["opencl-unseen"]
    assert "no call of it was seen" in unwrapped(recording.read("leaks"))


def test_no_opencl_leaves_it_alone(stackfall, build):
    recording = stackfall.record(build(LEAKS, LIBRARY), "every_kind", options=["--no-opencl"])
    assert not calls(recording) and "opencl-unseen" not in recording.notes()
    assert "Nothing to check" in recording.read("leaks")
    result = stackfall("run", "--no-opencl", "--gpu-memory-limit", "1M", "true")
    assert result.returncode == 125 and "--no-opencl turns off" in unwrapped(result.stderr)


def test_an_extensions_events_are_followed(stackfall, build):
    leaks = stackfall.record(build(WORK, LIBRARY), "extension").leaks()
    (leak,) = leaks["leaks"]
    assert (leak["count"], leak["site"]["line"]) == (1, line_of(WORK, "by extension"))
    assert not leaks["misuse"]


def test_the_limit_is_for_each_device(stackfall, build):
    recording = stackfall.record(
        build(WORK, LIBRARY),
        "two_devices",
        options=["--gpu-memory-limit", "10M"],
        env={"POCL_DEVICES": "basic basic"},
    )
    assert recording.result.stdout.split() == ["0", "0", "-4", "-4"]


def test_the_limit_outlasts_the_recording(stackfall, build):
    options = ["--gpu-memory-limit", "10M", "-d", "20ms"]
    recording = stackfall.record(build(WORK, LIBRARY), "limited", options=options)
    assert "while the part lives -4" in recording.result.stdout


PYOPENCL = """
import numpy, pyopencl as cl, pyopencl.array
context = cl.Context(cl.get_platforms()[0].get_devices())
queue = cl.CommandQueue(context)
program = cl.Program(context, "kernel void f(global int *a) { a[get_global_id(0)] += 1; }").build()
for _ in range(50):
    array = cl.array.to_device(queue, numpy.arange(64, dtype=numpy.int32))
    program.f(queue, (64,), None, array.data).wait()
    assert array.get().sum() == 2080
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [["clpeak", "--kernel-latency"], ["/usr/bin/python3", "-c", PYOPENCL]],
    ids=["clpeak", "pyopencl"],
)
def test_clean_programs_give_no_finding(stackfall, command):
    recording = stackfall.record(*command, env={"XDG_CACHE_HOME": os.getcwd()})
    leaks = recording.leaks()
    assert leaks["objects"] > 100
    assert (serious(leaks), leaks["misuse"], leaks["growth"]) == ([], [], [])
    succeed([stackfall.command, "leaks", "--fail", recording.path])


def test_doctor_tries_opencl(stackfall):
    assert "as a layer" in stackfall("doctor").stdout
    assert "knows no layers" in unwrapped(stackfall("doctor", env=with_loader("nvidia")).stdout)
    assert "No driver answers" in stackfall("doctor", env={"OCL_ICD_VENDORS": "."}).stdout


def test_the_c_example_fails_only_under_the_limit(stackfall, build):
    source = ROOT / "examples" / "tiles.c"
    succeed([build(source, LIBRARY)])
    options = ["--gpu-memory-limit", "256M"]
    recording = stackfall.record(build(source, LIBRARY), options=options, status=1)
    (holder,) = recording.leaks()["allocation_failures"][0]["holders"]
    assert (holder["count"], holder["site"]["line"]) == (8, line_of(source, "clCreateBuffer"))


def test_memory_counts_from_the_start_of_the_call_that_takes_it(stackfall, build):
    options = ["--gpu-memory-limit", "10M"]
    recording = stackfall.record(build(WORK, LIBRARY), "limited_meanwhile", options=options)
    (failure,) = recording.leaks()["allocation_failures"]
    assert [holder["bytes"] >> 20 for holder in failure["holders"]] == [6, 3]


def test_a_contexts_destructor_is_not_held_up(stackfall, build):
    recording = stackfall.record(build(WORK, LIBRARY), "destructor", timeout=20)
    assert not recording.leaks()["leaks"]


def test_commands_that_callbacks_enqueue_are_timed_as_they_go(stackfall, build):
    (row,) = stackfall.record(build(WORK, LIBRARY), "chain").json()["gpu"]["activities"]
    assert row["calls"] == 20000 and row["timed"] > 10000


def test_a_loader_can_be_opened_and_closed_many_times(stackfall, build):
    recording = stackfall.record(build("opencl_loaders.c"), *[loader_path("debian")] * 12)
    assert calls(recording)["clCreateBuffer"] == 12


def test_device_time_is_split_by_the_stack_that_launched_it(stackfall, build):
    recording = stackfall.record(build(LEAKS, LIBRARY), "two_callers")
    launches = recording.json()["gpu"]["launches"]
    assert {row["stack"][1]["line"]: (row["calls"], row["timed"]) for row in launches} == {
        line_of(LEAKS, "/* thrice */"): (3, 3),
        line_of(LEAKS, "/* once */"): (1, 1),
    }
    assert "GPU time by line of host code" in recording.text("--all")


def test_a_loader_that_passes_properties_to_its_layers(stackfall, build):
    probe = stackfall.agent.with_name("libstackfall-opencl.so")
    between = build("opencl_new_loader.c", "-shared", "-fPIC", output=Path(probe.name).absolute())
    env = {"OPENCL_LAYERS": str(between), "REAL_LAYER": str(probe)}
    assert (
        leaked_bytes(stackfall.record(build("opencl_leaks.c", LIBRARY), "retained", env=env)) == 512
    )

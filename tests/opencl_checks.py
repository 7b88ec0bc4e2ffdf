"""What must hold of OpenCL on any driver and under any loader. The GPU tests use these too."""

from harness import execute, line_of

LEAKS = "opencl_leaks.c"
WORK = "opencl_work.c"
MIB = 1 << 20
LIBRARY = "-l:libOpenCL.so.1"


def by_line(entries):
    return {entry["site"]["line"]: entry for entry in entries}


def serious(leaks):
    return [leak for leak in leaks["leaks"] if leak["severity"] != "note"]


def check_every_kind(stackfall, build, env):
    leaks = stackfall.record(build(LEAKS, LIBRARY), "every_kind", env=env).leaks()
    expected = {
        "a buffer": ("cl_mem", 1024),
        "a sub-buffer": ("cl_mem", 0),
        "an image": ("cl_mem", 64 * 32 * 4),
        "shared memory": ("cl_svm", 4096),
        "an event": ("cl_event", 0),
        "a user event": ("cl_event", 0),
        "a kernel": ("cl_kernel", 0),
        "a program": ("cl_program", 0),
        "a sampler": ("cl_sampler", 0),
        "a queue": ("cl_command_queue", 0),
        "a context": ("cl_context", 0),
    }
    found = [(e["site"]["line"], e["kind"], e["count"], e["bytes"]) for e in leaks["leaks"]]
    assert sorted(found) == [
        (line_of(LEAKS, f"/* {marker} */"), kind, 3, 3 * size)
        for marker, (kind, size) in expected.items()
    ]
    assert [leak["bytes"] for leak in leaks["leaks"][:3]] == [3 * 8192, 3 * 4096, 3 * 1024]
    for leak in leaks["leaks"]:
        assert (leak["severity"], leak["test"], leak["case"]) == ("leak", None, None)
        assert leak["site"] == leak["stack"][0]
        assert leak["site"]["function"] == "every_kind"
        assert leak["stack"][-1]["function"] == "_start"
    assert not leaks["misuse"]


def check_nothing_changes(stackfall, build, env):
    for command in ([build(WORK, LIBRARY), "observe"], ["clinfo"]):
        recording = stackfall.record(*command, env=env)
        steady = [
            [line for line in result.stdout.splitlines() if "memory" not in line.lower()]
            for result in (recording.result, execute(command, env=env))
        ]
        assert steady[0] == steady[1] and len(steady[0]) > 20
        leaks = recording.leaks()
        assert leaks["objects"] and not leaks["leaks"] and not leaks["misuse"]


def check_timing(stackfall, build, env):
    recording = stackfall.record(build(WORK, LIBRARY), "work", env=env)
    assert recording.result.stdout == "96\n"
    gpu = recording.json()["gpu"]
    activities = {row["name"]: row for row in gpu["activities"]}
    assert {name: (r["calls"], r["timed"], r["bytes"]) for name, r in activities.items()} == {
        "twice": (5, 5, 0),
        "[OpenCL memcpy HtoD]": (1, 1, 4096),
        "[OpenCL memset]": (1, 1, 512),
        "[OpenCL memcpy DtoD]": (1, 1, 256),
        "[OpenCL memcpy DtoH]": (1, 1, 64),
    }
    assert all(0 < row["seconds"] < 5 for row in activities.values())
    assert activities["twice"]["stack"][0]["line"] == line_of("opencl.h", "/* the launch */")
    folded = recording.folded("--weight", "gpu")
    assert abs(sum(folded.values()) - 1e6 * sum(row["seconds"] for row in activities.values())) <= 1
    assert ("work", "launch", "clEnqueueNDRangeKernel", "twice") in {stack[-4:] for stack in folded}
    api = {row["name"]: row for row in gpu["api"]}
    counts = {
        "clEnqueueNDRangeKernel": 5,
        "clSetKernelArg": 1,
        "clReleaseEvent": 2,
        "clCreateBuffer": 2,
    }
    assert {name: api[name]["calls"] for name in counts} == counts
    assert not {"clGetEventInfo", "clGetEventProfilingInfo", "clRetainEvent"} & set(api)
    assert api["clSetKernelArg"]["stack"][0]["function"] == "work"
    assert api["clBuildProgram"]["seconds"] > api["clSetKernelArg"]["seconds"] > 0


def check_limit(stackfall, build, env):
    options = ["--gpu-memory-limit", "10M"]
    recording = stackfall.record(build(WORK, LIBRARY), "limited", options=options, env=env)
    assert recording.result.stdout.splitlines() == [
        "through its part 0",
        "again 0",
        "second -4",
        "as an argument -4",
        "with one that fits -4",
        "shared 1 0",
        "to the brim 0",
        "while the part lives -4",
        "afterwards 0",
        "size 10",
    ]
    leaks = recording.leaks()
    first = leaks["allocation_failures"][0]
    assert (first["call"], first["error"]) == (
        "clEnqueueWriteBuffer",
        "CL_MEM_OBJECT_ALLOCATION_FAILURE",
    )
    assert (first["wanted_bytes"], first["held_bytes"], first["limit"]) == (
        6 * MIB,
        6 * MIB,
        10 * MIB,
    )
    (holder,) = first["holders"]
    assert (holder["site"]["line"], holder["never_freed_bytes"]) == (line_of(WORK, "the holder"), 0)
    assert not leaks["leaks"] and not leaks["misuse"]


def check_no_false_alarm(stackfall, build, env):
    leaks = stackfall.record(build(LEAKS, LIBRARY), "unusual_but_right", env=env).leaks()
    assert (leaks["objects"], leaks["leaks"], leaks["misuse"]) == (7, [], [])


CHECKS = [check_every_kind, check_nothing_changes, check_timing, check_limit, check_no_false_alarm]

"""Sampling from outside, with perf events and with ptrace. -a is tested in a guest alone."""

import math
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import (
    CALL_GRAPH,
    NOBODY,
    build_go,
    line_of,
    paths_to_leaves,
    share_under,
    succeed,
    unwrapped,
    wait_for_work,
    wait_until,
)

both_samplers = pytest.mark.parametrize("sampler", ["perf", "ptrace"])
as_root = pytest.mark.skipif(os.geteuid() and not os.environ.get("CI"), reason="needs root")


def start_recorder(stackfall, start, pid, *options):
    """Returns once it is sampling."""
    path = stackfall.fresh_name()
    command = [stackfall.command, "record", "-o", path, "-p", pid, *options]
    recorder = start(*command, preexec_fn=os.setpgrp)
    wait_until(lambda: len(list(path.glob("*.journal"))) > 1)
    time.sleep(0.1)
    return recorder, stackfall.open(path)


def shares_of_leaves(recording):
    cpu = recording.json()["cpu"]
    shares = {f["function"]: f["self_seconds"] / cpu["seconds"] for f in cpu["functions"]}
    return shares, cpu["samples"]


@pytest.mark.slow
@both_samplers
def test_the_profile_is_the_agents(stackfall, start, build, sampler):
    program = build("running.c")
    inside = stackfall.record(program, "split", "2").folded()
    target = start(program, "split")
    recording = stackfall.attach(target.pid, options=["--sampler", sampler, "-d", "2"])
    outside = recording.folded()
    assert {s for s in inside if s[-1] == "work"} == {s for s in outside if s[-1] == "work"}
    error = math.sqrt(0.7 * 0.3 * (1 / sum(inside.values()) + 1 / sum(outside.values())))
    assert share_under(outside, "seventy") == pytest.approx(
        share_under(inside, "seventy"), abs=4.5 * error
    )
    report = recording.json()
    assert report["cpu"]["source"] == f"{sampler} sampler" and report["lost"] == 0
    assert report["cpu"]["complete"] == report["cpu"]["samples"] > 500
    assert [(p["pid"], p["ending"]) for p in report["processes"]] == [(target.pid, "detached")]
    assert "and ran on" in recording.text() and target.poll() is None
    assert "stopped" not in recording.notes()


@pytest.mark.slow
@both_samplers
def test_a_real_programs_profile_is_the_agents(stackfall, sampler):
    query = "with recursive n(i) as (select 1 union all select i + 1 from n where i < 1200000) "
    command = [
        "sqlite3",
        ":memory:",
        query + "select count(distinct printf('%x', i % 9973)) from n",
    ]
    inside, count = shares_of_leaves(stackfall.record(*command))
    recording = stackfall.record(*command, options=["--sampler", sampler])
    outside, other_count = shares_of_leaves(recording)
    for function, share in inside.items():
        error = math.sqrt(share * (1 - share) * (1 / count + 1 / other_count))
        assert outside.get(function, 0) == pytest.approx(share, abs=5 * error + 0.02), function
    assert recording.json()["cpu"]["complete"] >= 0.99 * other_count


@pytest.mark.slow
@pytest.mark.parametrize(
    "options, flags",
    [([], ["-static"]), (["--sampler=ptrace"], ["-static-pie"]), (["--sampler=perf"], [])],
)
def test_every_shape_of_call_is_followed(stackfall, build, options, flags):
    program = build("call_graph.c", *flags)
    recording = stackfall.record(program, options=options)
    report = recording.json()
    assert report["cpu"]["complete"] >= report["cpu"]["samples"] - 3
    assert [(p["command"], p["exit"]) for p in report["processes"]] == [(str(program), 0)]
    if flags:
        own = {word for path in CALL_GRAPH for word in path.split()} - {"..."}
        stacks = {" ".join(n for n in s if n in own) for s in recording.folded()}
        assert {" ".join(w for w in path.split() if w in own) for path in CALL_GRAPH} <= stacks
    else:
        assert paths_to_leaves(recording, program) == set(CALL_GRAPH)


@both_samplers
def test_samples_from_outside_go_with_the_agents_crash(stackfall, build, sampler):
    program = build("plugin.c", "-shared", "-fPIC", "-DCRASH")
    options = ["--sampler", sampler]
    recording = stackfall.record(build("loader.c"), program, options=options, status=128 + 4)
    (process,) = recording.json()["processes"]
    assert process["crash"]["stack"][0]["function"] == "entry" and process["samples"] > 5
    assert recording.seconds_under("plugin_work") == pytest.approx(0.05, abs=0.02)


@pytest.mark.slow
@both_samplers
def test_new_threads_children_exec_and_libraries_are_followed(stackfall, start, build, sampler):
    plugins = [
        build("plugin.c", "-shared", "-fPIC", f"-DNAME={name}", f"-DPADDING={padding}")
        for name, padding in (("first", 200), ("second", 1000))
    ]
    target = start(build("running.c"), "late", build("loader.c"), *plugins * 4)
    recorder, recording = start_recorder(stackfall, start, target.pid, "--sampler", sampler)
    addresses = target.communicate("\n")[0].split()
    assert len(set(addresses)) == 1, "the libraries should have shared one address"
    assert recorder.wait(30) == 0, "the recording ends with its process"
    report = recording.json()
    endings = [(p["pid"] == target.pid, p["ending"]) for p in report["processes"]]
    assert endings == [(True, "exec"), (False, "ended"), (True, "ended")]
    assert report["processes"][2]["command"].startswith(str(build("loader.c")))
    assert "late" in {thread["name"] for thread in report["cpu"]["threads"]}
    for function, seconds in (("late_thread", 0.3), ("late_child", 0.3), ("second", 0.2)):
        assert recording.seconds_under(function) == pytest.approx(seconds, abs=0.07), function
    assert report["cpu"]["complete"] >= 0.99 * report["cpu"]["samples"]


@both_samplers
def test_a_zombie_ends_the_recording(stackfall, start, build, sampler):
    target = start(build("running.c"), "split", "0.5")
    recording = stackfall.attach(target.pid, options=["--sampler", sampler], timeout=20)
    assert "until it ended" in recording.text() and target.wait() == 0


@pytest.mark.slow
@both_samplers
def test_children_too_short_to_catch_are_unsampled(stackfall, start, build, sampler):
    program = build("running.c")
    target = start(program, "late", program, "brief", "1000")
    recorder, recording = start_recorder(stackfall, start, target.pid, "--sampler", sampler, "-F99")
    target.stdin.write("\n")
    target.stdin.flush()
    time.sleep(2.5)
    target.send_signal(signal.SIGSTOP)
    recorder.terminate()
    recorder.wait()
    fields = Path(f"/proc/{target.pid}/stat").read_text().split()
    seconds = sum(map(int, fields[13:17])) / os.sysconf("SC_CLK_TCK")
    assert recording.json()["cpu"]["seconds"] == pytest.approx(seconds, abs=0.1)
    assert recording.folded()[("[unsampled]",)] / 99 > 0.5 * (seconds - 0.6)


def test_grandchildren_are_counted_once(stackfall, start, build):
    program = build("running.c")
    target = start(program, "late", program, "tree")
    recorder, recording = start_recorder(stackfall, start, target.pid)
    target.communicate("\n")
    recorder.wait(30)
    assert recording.json()["cpu"]["seconds"] == pytest.approx(0.6 + 8 * 0.15, abs=0.12)


@pytest.mark.slow
@both_samplers
def test_workers_from_before_are_recorded_too(stackfall, start, build, sampler):
    target = start("sh", "-c", f"({build('running.c')} split 2; :); sleep 1")
    time.sleep(0.2)
    recording = stackfall.attach(target.pid, options=["--sampler", sampler, "-d1"])
    cpu = recording.json()["cpu"]
    assert 0.2 < recording.seconds_under("split") == pytest.approx(cpu["seconds"], rel=0.15)
    assert cpu["seconds"] < 1.2 and "sampler" not in recording.notes()


@pytest.mark.slow
@both_samplers
def test_a_library_that_is_written_over_is_read_again(stackfall, start, build, sampler):
    large = build("plugin.c", "-shared", "-fPIC", "-DNAME=first", "-Wl,-z,max-page-size=65536")
    small = build("plugin.c", "-shared", "-fPIC", "-DNAME=second", "-DPADDING=1000")
    last = build("plugin.c", "-shared", "-fPIC", "-DNAME=last")
    script = f"""import ctypes, _ctypes, shutil
ctypes.CDLL(None).prctl(0x59616d61, -1, 0, 0, 0)
input()
for source in ["{large}", "{small}"] * 3 + ["{last}"]:
    library = ctypes.CDLL(shutil.copyfile(source, "./libsame.so"))
    library.entry(), library.entry()
    _ctypes.dlclose(library._handle)
"""
    target = start("/usr/bin/python3", "-c", script)
    time.sleep(0.2)
    recorder, recording = start_recorder(stackfall, start, target.pid, "--sampler", sampler)
    target.communicate("\n")
    assert recorder.wait(30) == 0
    assert recording.seconds_under("last") == pytest.approx(0.1, abs=0.04)


def test_ptrace_weighs_bursts_and_threads_by_their_cpu_time(stackfall, start, build):
    program = build("running.c")
    targets = [start(program, "bursts"), start(program, "threads")]
    time.sleep(0.2)

    def clocks():
        tasks = [Path(f"/proc/{target.pid}/task").glob("*/schedstat") for target in targets]
        return [sum(int(t.read_text().split()[0]) for t in some) / 1e9 for some in tasks]

    before, began = clocks(), time.monotonic()
    recording = stackfall.attach(*[t.pid for t in targets], options=["--sampler=ptrace", "-d2"])
    # The targets also work while the command starts and seals.
    recorded = 2 / (time.monotonic() - began)
    used = [(after - start) * recorded for start, after in zip(before, clocks())]
    assert recording.seconds_under("bursts") == pytest.approx(used[0], rel=0.3)
    both = recording.seconds_under("sorter") + recording.seconds_under("formatter")
    assert both == pytest.approx(used[1], rel=0.2)


def test_a_stack_beyond_the_copy_is_marked(stackfall, start, build):
    target = start(build("running.c"), "deep")
    for options, frames in (([], 32), (["--call-graph", "dwarf,8192"], 8)):
        recording = stackfall.attach(target.pid, options=["--sampler=perf", "-d0.3", *options])
        cpu = recording.json()["cpu"]
        assert cpu["truncated"]["deeper_than_copy"] == cpu["samples"] > 50
        assert {s[0] for s in recording.folded()} <= {"[truncated]", "[unsampled]"}
        assert max(s.count("descend") for s in recording.folded()) in (
            frames - 1,
            frames,
            frames + 1,
        )
        assert "--sampler ptrace" in recording.notes()["truncated"]
    whole = stackfall.attach(target.pid, options=["--sampler=ptrace", "-d0.3"]).folded()
    assert {(s[0], s.count("descend")) for s in whole if "work" in s} == {("_start", 301)}


@as_root
@pytest.mark.parametrize("rate", [999, 5000])
def test_the_rings_last_as_long_at_any_rate(stackfall, start, build, rate):
    target = start(build("running.c"), "split")
    recorder, _ = start_recorder(stackfall, start, target.pid, "--sampler=perf", f"-F{rate}")
    maps = Path(f"/proc/{recorder.pid}/maps").read_text().splitlines()
    rings = [line.split()[0].split("-") for line in maps if "perf_event" in line]
    seconds = {(int(end, 16) - int(begin, 16)) / 32768 / rate for begin, end in rings}
    assert len(seconds) == 1 and 0.06 <= seconds.pop() <= 0.12


@pytest.mark.parametrize("next_cpu", [min, max], ids=["stays", "moves"])
def test_what_a_stalled_recorder_misses_is_counted(stackfall, start, build, next_cpu):
    """A CPU's ring reports its losses with its next sample, and gets none if the target moves."""
    target = start(build("running.c"), "split")
    os.sched_setaffinity(target.pid, [min(os.sched_getaffinity(0))])
    recorder, recording = start_recorder(stackfall, start, target.pid, "--sampler=perf")
    recorder.send_signal(signal.SIGSTOP)
    wait_for_work(target.pid, 1)
    os.sched_setaffinity(target.pid, [next_cpu(os.sched_getaffinity(0))])
    recorder.send_signal(signal.SIGCONT)
    time.sleep(0.5)
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait() == 0
    assert recording.json()["lost"] > 200 and "lower -F" in recording.notes()["lost"]


def test_time_that_a_stalled_ptrace_sampler_misses_goes_to_no_stack(stackfall, start, build):
    target = start(build("running.c"), "split")
    recorder, recording = start_recorder(stackfall, start, target.pid, "--sampler=ptrace")
    # Unlike SIGSTOP, this lets the recorder finish its stops first.
    recorder.send_signal(signal.SIGTSTP)
    assert os.WIFSTOPPED(os.waitpid(recorder.pid, os.WUNTRACED)[1])
    wait_for_work(target.pid, 1)
    recorder.send_signal(signal.SIGCONT)
    wait_for_work(target.pid, 0.2)
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait() == 0
    assert recording.seconds_under("[unsampled]") > 0.8 and recording.seconds_under("split") > 0.1


@as_root
def test_kernel_frames_are_under_their_callers(stackfall, start, build):
    target = start(build("running.c"), "calls")
    stacks = stackfall.attach(target.pid, options=["-d1"]).folded()
    assert share_under(stacks, "reads_zeros", among="read_zero") == 1
    assert share_under(stacks, "read_zero") > 0.1
    assert not [s for s in stacks if "reads_zeros" in s and "uname" in "".join(s)]
    for modifier, share in (("u", 0), ("k", 1)):
        cpu = stackfall.attach(target.pid, options=["-d.5", f"-ecpu-clock:{modifier}"]).json()[
            "cpu"
        ]
        assert cpu["system_seconds"] == share * cpu["seconds"] and cpu["samples"]


@as_root
def test_without_privilege_kernel_time_is_not_lost(stackfall, start, build):
    target = start(build("running.c"), "calls", user=NOBODY, group=NOBODY, extra_groups=[])
    paranoia = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    recording = stackfall.attach(target.pid, options=["-d1"], unprivileged=True)
    assert recording.json()["cpu"]["seconds"] > 0.4
    if paranoia > 1:
        assert f"perf_event_paranoid is {paranoia}" in recording.result.stderr
    options = ["-d1", "--sampler=ptrace"]
    cpu = stackfall.attach(target.pid, options=options, unprivileged=True).json()["cpu"]
    assert cpu["system_seconds"] > 0.4 * cpu["seconds"]


@both_samplers
@pytest.mark.parametrize("unprivileged", [False, True])
def test_a_deleted_program_has_its_names(stackfall, start, build, sampler, unprivileged):
    who = {"user": NOBODY, "group": NOBODY} if unprivileged and not os.geteuid() else {}
    target = start(shutil.copy(build("running.c", "-Wl,--build-id=none"), "./gone"), "split", **who)
    os.unlink("gone")
    shutil.copy("/bin/true", "gone")
    options = ["--sampler", sampler, "-d0.3"]
    recording = stackfall.attach(target.pid, options=options, unprivileged=unprivileged)
    assert share_under(recording.folded(), "seventy") > 0.5


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="is an x86 program")
@as_root
@both_samplers
def test_a_32_bit_program_has_its_own_vdso(stackfall, start, build, sampler):
    target = start(build("narrow.c", "-m32", "-static", "-nostdlib"))
    recording = stackfall.attach(target.pid, options=["--sampler", sampler, "-d0.3"])
    assert share_under(recording.folded(), "__kernel_vsyscall") > 0.5


def test_a_deleted_library_is_unwound_and_named_from_memory(stackfall, start, build):
    who = {} if os.geteuid() else {"user": NOBODY, "group": NOBODY}
    library = Path(shutil.copy(build("plugin.c", "-shared", "-fPIC"), "libgone.so")).absolute()
    script = f"import ctypes; l = ctypes.CDLL('{library}'); l.prctl(0x59616d61, -1, 0, 0, 0)\n"
    target = start("/usr/bin/python3", "-uc", script + "print()\nwhile True: l.entry()", **who)
    target.stdout.readline()
    library.unlink()
    options = ["--sampler=ptrace", "-d0.3"]
    recording = stackfall.attach(target.pid, options=options, unprivileged=True)
    cpu = recording.json()["cpu"]
    assert cpu["complete"] == cpu["samples"] > 50
    assert "missing-file" not in recording.notes() and recording.seconds_under("entry") > 0


@both_samplers
@pytest.mark.usefixtures("namespaces")
def test_a_process_in_a_container_has_its_names(stackfall, start, build, sampler):
    """Its program is at a path where the host has another, and its own PID is 1."""
    inside = f"mount --bind {build('running.c')} /usr/bin/env && exec /usr/bin/env split"
    box = start("unshare", "-Urmp", "--kill-child", "sh", "-c", inside)
    children = Path(f"/proc/{box.pid}/task/{box.pid}/children")
    wait_until(lambda: children.read_text())
    pid = int(children.read_text())
    wait_until(lambda: "split" in Path(f"/proc/{pid}/cmdline").read_text().split("\0"))
    recording = stackfall.attach(pid, options=["--sampler", sampler, "-d0.5"])
    assert share_under(recording.folded(), "seventy") > 0.5
    assert recording.json()["processes"][0]["pid"] == pid
    assert not {"changed-file", "missing-file"} & set(recording.notes())


@pytest.mark.slow
@pytest.mark.parametrize("options, flags", [([], ["-ldflags=-s -w"]), (["--sampler=ptrace"], [])])
def test_go_has_stacks_and_lines_even_when_stripped(stackfall, options, flags):
    recording = stackfall.record(build_go("tally", *flags), "1", options=options)
    cpu = recording.json()["cpu"]
    assert cpu["complete"] >= 0.9 * cpu["samples"]
    paths = {(s[0], s[s.index("main.fib") - 1]) for s in recording.folded() if "main.fib" in s}
    assert paths == {("runtime.goexit", "main.count")}
    assert share_under(recording.folded(), "main.order", among="sort.Sort") == 1
    (fib,) = [f for f in cpu["functions"] if f["function"] == "main.fib"]
    assert Path(fib["file"]).name == "tally.go"
    assert -4 <= fib["line"] - line_of("tally.go", "the recursion") <= 0


def test_enosys_chooses_ptrace_and_says_so(stackfall, start, build):
    target = start(build("running.c"), "split")
    launcher = [build("sandbox.c"), "nosys"]
    recording = stackfall.attach(
        target.pid, options=["-g", "--", "sleep", "0.5"], launcher=launcher
    )
    assert recording.json()["cpu"]["source"] == "ptrace sampler"
    assert "Sampling with ptrace" in recording.notes()["sampler"]
    assert "from the ptrace sampler" in unwrapped(recording.text())
    assert share_under(recording.folded(), "split") > 0.9


def test_perfs_habits_are_accepted(stackfall, start, build):
    target = start(build("running.c"), "split")
    arguments = ["-gF", "499", "--call-graph", "fp", "-e", "cycles:u", f"-p{target.pid}"]
    result = stackfall("record", *arguments, "--", "sh", "-c", "sleep 0.3; exit 7")
    assert result.returncode == 7 and "running (" in result.stderr
    report = stackfall.open("running.sfall").json()
    assert report["cpu"]["requested_hz"] == 499 and len(report["processes"]) == 1
    by_cycles = "cycles" in report["cpu"]["source"]
    assert by_cycles != ("Cycles cannot be sampled" in result.stderr)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_recording(stackfall, start, build, number):
    target = start(build("running.c"), "split")
    recorder, recording = start_recorder(stackfall, start, target.pid)
    recorder.send_signal(number)
    assert recorder.wait(30) == 0 and target.poll() is None
    assert recording.json()["processes"][0]["sealed"] and recording.seconds_under("split") > 0


@both_samplers
def test_killing_the_recorder_loses_nothing(stackfall, start, build, sampler):
    target = start(build("running.c"), "split")
    recorder, recording = start_recorder(stackfall, start, target.pid, "--sampler", sampler)
    wait_for_work(target.pid, 0.5)
    recorder.kill()
    recorder.wait()
    assert recording.seconds_under("split") > 0.15
    assert "until the recorder was killed" in unwrapped(recording.text())


@pytest.mark.slow
@both_samplers
def test_the_limits_end_the_recording_and_not_the_program(stackfall, start, build, sampler):
    target = start(build("running.c"), "threads")
    options = ["--sampler", sampler, "--max-size", "16K"]
    recording = stackfall.attach(target.pid, options=options, timeout=60)
    assert "--max-size" in recording.notes()["stopped"] and target.poll() is None
    program = build("running.c", "-static")
    recording = stackfall.record(program, "split", "1", options=["--sampler", sampler, "-d.3"])
    assert "-d" in recording.notes()["stopped"] and recording.json()["cpu"]["seconds"] < 0.4
    assert recording.json()["processes"][0]["ending"] == "detached"


def refusal(stackfall, pid, *options, **how):
    recording = stackfall.attach(pid, options=["-d1", *options], status=125, **how)
    assert not recording.path.exists()
    return unwrapped(recording.result.stderr)


def test_refusals_name_their_cause(stackfall, start, build):
    target = start(build("running.c"), "threads")
    sandbox = build("sandbox.c")
    assert "seccomp" in refusal(stackfall, target.pid, "--sampler=perf", launcher=[sandbox, "deny"])
    both = refusal(stackfall, target.pid, launcher=[sandbox, "deny", sandbox, "ptrace"])
    assert "forbids perf events" in both and "forbids ptrace" in both
    thread = max(map(int, os.listdir(f"/proc/{target.pid}/task")))
    assert f"record its process, {target.pid}" in refusal(stackfall, thread)
    if os.geteuid() == 0:
        assert "belongs to user 0" in refusal(stackfall, target.pid, unprivileged=True)

    debugger = start("gdb", "-q", "-nx", "-p", target.pid, stderr=subprocess.DEVNULL)
    wait_until(lambda: "TracerPid:\t0" not in Path(f"/proc/{target.pid}/status").read_text())
    text = refusal(stackfall, target.pid, "--sampler=ptrace")
    assert f"already traced by process {debugger.pid} (gdb)" in text

    ended = start("true")
    wait_until(lambda: ") Z" in Path(f"/proc/{ended.pid}/stat").read_text())
    assert "has already ended" in refusal(stackfall, ended.pid)
    ended.wait()
    assert "there is no process" in refusal(stackfall, ended.pid)


def test_a_refusal_keeps_the_earlier_recording(stackfall):
    recording = stackfall.record("true")
    result = stackfall("record", "--force", "-o", recording.path, "-p", 2**22 + 1)
    assert result.returncode == 125 and recording.json()["processes"]


@pytest.mark.slow
@both_samplers
def test_a_static_program_that_ends_at_once_has_its_status(stackfall, build, sampler):
    program = build("endings.c", "-static")
    options = ["--sampler", sampler, "-F1"]
    for _ in range(10):
        recording = stackfall.record(program, "no_such_mode", options=options, status=99)
        assert [process["exit"] for process in recording.json()["processes"]] == [99]


def test_a_static_program_runs_even_if_it_cannot_be_sampled(stackfall, build):
    sandbox = build("sandbox.c")
    command = [stackfall.command, "record", build("running.c", "-static"), "split", "0"]
    text = unwrapped(succeed([sandbox, "deny", sandbox, "ptrace", *command]).stderr)
    assert "runs unrecorded" in text and "forbids ptrace" in text


@pytest.mark.parametrize(
    "arguments, words",
    [
        (["-p", "12x"], "process IDs"),
        (["-p", ""], "process IDs"),
        (["-p", "0"], "process IDs"),
        (["-e", "cache-misses", "true"], "cpu-clock or cycles"),
        (["-e", "cycles:x", "true"], "cpu-clock or cycles"),
        (["--call-graph", "dwarf,", "true"], "dwarf,BYTES"),
        (["--sampler=signal", "-p", "99999999"], "sample from outside"),
        (["--sampler=off", "-e", "cycles", "true"], "sampled from outside"),
        (["--gpu-memory-limit=1G", "-p", "99999999"], "needs the agent"),
    ],
)
def test_bad_options_are_named(stackfall, arguments, words):
    result = stackfall("record", *arguments)
    assert result.returncode == 125 and words in unwrapped(result.stderr)

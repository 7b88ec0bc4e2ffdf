"""However a program ends, it ends as it would have, and the report has everything."""

import resource
import signal
import subprocess
from pathlib import Path

import pytest
from harness import execute, line_of, succeed, unwrapped


def shell_status(returncode):
    return 128 - returncode if returncode < 0 else returncode


def assert_all_work_is_there(recording):
    assert recording.seconds_under("early_work") == pytest.approx(0.25, abs=0.025)
    assert recording.seconds_under("last_work") == pytest.approx(0.05, abs=0.02)
    assert recording.json()["lost"] == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "mode, number, function",
    [
        ("segfault", signal.SIGSEGV, "segfault"),
        ("aborting", signal.SIGABRT, "aborting"),
        ("dividing", signal.SIGFPE, "dividing"),
        ("null_call", signal.SIGSEGV, "null_call"),
        ("overflow", signal.SIGSEGV, "overflow"),
        ("thread_segfault", signal.SIGSEGV, "segfault"),
        ("thread_overflow", signal.SIGSEGV, "overflow"),
        ("terminate", signal.SIGTERM, "terminate"),
        ("handler_raises", signal.SIGSEGV, "segfault"),
        ("handler_aborts", signal.SIGABRT, "segfault"),
        ("handler_resets", signal.SIGSEGV, "segfault"),
        ("handler_exits", None, "segfault"),
        ("abort_handler_returns", signal.SIGABRT, "aborting"),
        ("overflow_handled", signal.SIGSEGV, "overflow"),
        ("overflow_without_stack", signal.SIGSEGV, "overflow"),
    ],
)
def test_a_signal_gives_its_stack_and_changes_nothing(stackfall, build, mode, number, function):
    program = build("endings.c")
    bare = execute([program, mode])
    recording = stackfall.record(program, mode, verb="run", status=shell_status(bare.returncode))
    assert recording.result.stdout == bare.stdout

    (process,) = recording.json()["processes"]
    assert (process["signal"], process["exit"]) == (number, None if number else 9)
    crash = process["crash"]
    own = [frame for frame in crash["stack"] if frame["module"] == str(program)]
    assert own[0]["function"] == function
    assert crash["stack_overflow"] == ("overflow" in mode)
    assert (crash["thread"] != process["pid"]) == mode.startswith("thread")
    assert crash["inside"] is None
    assert function in recording.result.stderr.split("Hottest")[0]
    assert_all_work_is_there(recording)


def test_the_report_leads_with_the_faulting_line(stackfall, build):
    lines = stackfall.record(build("endings.c"), "segfault", status=139).text().splitlines()
    assert "crashed with SIGSEGV" in lines[0]
    assert "at address 0x10" in lines[1]
    assert lines[2].split() == ["#0", "segfault", f"endings.c:{line_of('endings.c', 'faulting')}"]


def test_an_overflow_is_shown_in_a_few_lines(stackfall, build):
    text = stackfall.record(build("endings.c"), "overflow", status=139).text()
    assert "stack overflow" in text and "more frames of the same recursion" in text
    assert len(text.splitlines()) < 60


@pytest.mark.parametrize(
    "mode, ending", [("quick_exit_7", (7, None)), ("kill_self", (None, signal.SIGKILL))]
)
def test_an_abrupt_end_keeps_everything(stackfall, build, mode, ending):
    recording = stackfall.record(build("endings.c"), mode, status=ending[0] or 128 + ending[1])
    (process,) = recording.json()["processes"]
    assert (process["exit"], process["signal"]) == ending
    assert_all_work_is_there(recording)


def test_a_crash_without_a_stack_says_why(stackfall, build):
    program = build("endings.c")
    late = stackfall.record(program, "segfault", options=["-d", "20ms"], status=139)
    assert "recording had stopped" in late.text()
    assert (
        "was not recorded" in stackfall.record("env", "-i", program, "segfault", status=139).text()
    )


def test_killing_the_launcher_too_keeps_everything(stackfall, build):
    program = build("endings.c")
    recording = stackfall.record(program, "kill_group", status=-9, start_new_session=True)
    assert_all_work_is_there(recording)
    assert "most likely SIGKILL" in unwrapped(recording.text())


def test_a_parent_witnesses_its_childs_sigkill(stackfall, build):
    recording = stackfall.record(build("endings.c"), "killed_child")
    endings = [(p["exit"], p["signal"]) for p in recording.json()["processes"]]
    assert endings == [(0, None), (None, signal.SIGKILL)]
    assert "was killed by SIGKILL" in recording.text()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_to_the_launcher_reaches_the_program(stackfall, build, number):
    command = [stackfall.command, "run", build("endings.c"), "wait_for_signal"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as launcher:
        assert launcher.stdout.readline() == "ready\n"
        launcher.send_signal(number)
        report = launcher.communicate(timeout=60)[1]
    assert launcher.returncode == 128 + number
    assert f"was killed by {number.name}" in report and "wait_for_signal" in report


def test_the_core_dump_shows_the_programs_own_fault(stackfall, build):
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    hard_limit = resource.getrlimit(resource.RLIMIT_CORE)[1]
    if "/" in pattern or not hard_limit:
        pytest.skip("this machine does not write core files to the current directory")
    program = build("endings.c")
    recording = stackfall.record(
        program,
        "segfault",
        status=139,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (hard_limit, hard_limit)),
    )
    assert "core dumped" in unwrapped(recording.text())
    (core,) = set(Path().iterdir()) - {Path(recording.path.name)}
    queries = ["-ex", "frame", "-ex", "print $_siginfo._sifields._sigfault.si_addr"]
    answer = succeed(["gdb", "-batch", "-nx", *queries, program, core]).stdout
    assert f"endings.c:{line_of('endings.c', 'faulting')}" in answer
    assert "(void *) 0x10" in answer


def test_a_crash_in_a_librarys_constructor_is_caught(stackfall, build):
    library = build("plugin.c", "-shared", "-fPIC", "-DCONSTRUCTOR", "-DCRASH")
    program = build("deep.c", "-Wl,--no-as-needed", library)
    recording = stackfall.record(program, status=128 + signal.SIGILL)
    report = recording.json()
    assert report["processes"][0]["crash"]["stack"][0]["function"] == "entry"
    assert report["cpu"]["complete"] == report["cpu"]["samples"]
    assert recording.seconds_under("plugin_work") == pytest.approx(0.05, abs=0.02)


def test_a_crash_inside_the_agent_is_owned_up_to(stackfall, build):
    recording = stackfall.record(build("saboteur.c"), status=139)
    assert recording.json()["processes"][0]["crash"]["inside"] == "stackfall"
    assert "inside Stackfall" in recording.result.stderr
    assert "--sampler off" in recording.result.stderr

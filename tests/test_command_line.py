"""The command's contract: statuses, messages, names of recordings, filters and the terminal."""

import json
import os
import pty
import re
import shutil
from pathlib import Path

import pytest
from harness import ROOT, execute, succeed

COMMANDS = ["run", "record", "report", "leaks", "export", "top", "diff", "seal", "doctor", "nvprof"]


def assert_one_message(result, status, *words):
    assert result.returncode == status
    assert result.stderr.count("stackfall: ") == 1 and result.stderr.count("\n") <= 2
    for word in words:
        assert word in result.stderr


def test_output_input_and_status_are_the_programs(stackfall):
    result = stackfall("record", "sh", "-c", "cat; echo two >&2; exit 42", input="one\n")
    assert (result.returncode, result.stdout, result.stderr) == (42, "one\n", "two\n")


def test_a_program_that_cannot_start_is_as_in_a_shell(stackfall):
    Path("data").write_text("text")
    Path("my-script").write_text("#!/no/such/interpreter\n")
    Path("my-script").chmod(0o755)
    assert_one_message(stackfall("run", "no-such-program"), 127, "no-such-program", "not found")
    assert_one_message(stackfall("run", "./no-such"), 127, "No such file")
    assert_one_message(stackfall("run", "./data"), 126, "Permission denied")
    assert_one_message(stackfall("run", "my-script"), 127, "./my-script")
    assert_one_message(stackfall("run", "./my-script"), 127, "interpreter")
    assert not list(Path().glob("*.sfall*"))


def test_a_program_that_the_loader_rejects_is_explained(stackfall, build):
    build("plugin.c", "-shared", "-fPIC", output="libgone.so")
    build("deep.c", "-Wl,--no-as-needed", "-L.", "-lgone", output="needy")
    report = stackfall.record("./needy", verb="run", status=127).result.stderr
    assert "./needy ended (exit 127)" in report and "before it was fully loaded" in report


def test_an_unwritable_place_is_refused_before_the_program_runs(stackfall):
    Path("locked").mkdir(mode=0o555)
    result = stackfall("run", "-o", "locked/r.sfall", "echo", "ran", unprivileged=True)
    assert_one_message(result, 125, "locked/r.sfall", "Permission denied")
    assert result.stdout == ""


@pytest.mark.parametrize("linking", ["-static", "-static-pie"])
def test_a_static_program_without_the_agent_runs_with_one_message(stackfall, build, linking):
    result = stackfall("run", "--sampler=signal", build("endings.c", linking), "quick_exit_7")
    assert_one_message(result, 7, "statically linked")
    assert "statically linked" in stackfall.open("endings.sfall").notes()["not-loadable"]


def test_a_setuid_program_runs_with_one_message(stackfall):
    result = stackfall("run", "/usr/bin/mount", "--version", unprivileged=True)
    assert_one_message(result, 0, "setuid")
    assert "mount" in result.stdout


@pytest.mark.parametrize("verb", [["report"], ["seal"], ["export", "--format", "folded"]])
def test_what_is_no_recording_gets_one_message(stackfall, verb):
    Path("notes.txt").write_text("hello")
    Path("empty").mkdir()
    Path("fake").mkdir()
    Path("fake/a.journal").write_text("hello, this is another tool's journal")
    os.mkfifo("pipe.journal")
    assert_one_message(stackfall(*verb, "missing"), 2, "missing", "No such file")
    for path in ("notes.txt", "empty", "fake", "pipe.journal"):
        assert_one_message(stackfall(*verb, path), 2, path, "is not a Stackfall")


@pytest.mark.parametrize(
    "arguments, status, word",
    [
        (["frobnicate"], 2, "frobnicate"),
        (["run"], 125, "needs a program"),
        (["run", "-F", "0", "true"], 125, "-F"),
        (["run", "-F"], 125, "needs a value"),
        (["record", "--max-size=lots", "true"], 125, "lots"),
        (["record", "--forc", "true"], 125, "--forc"),
        (["report"], 2, "one recording"),
        (["report", "--from", "2", "--to", "1", "r"], 2, "--to"),
        (["report", "--pid", "me", "r"], 2, "me"),
        (["export", "r"], 2, "--format"),
        (["export", "--format", "gif", "r"], 2, "gif"),
    ],
)
def test_bad_usage_names_the_cause(stackfall, arguments, status, word):
    assert_one_message(stackfall(*arguments), status, word)


def test_the_recording_before_is_kept_as_old(stackfall):
    for status in (1, 2, 3):
        stackfall("record", "/bin/sh", "-c", f"exit {status}")
    kept = [stackfall.open(name).json() for name in ("sh.sfall", "sh.sfall.old")]
    assert [report["processes"][0]["exit"] for report in kept] == [3, 2]


def test_only_a_recording_is_replaced_and_only_by_force(stackfall):
    path = stackfall.record("true").path
    assert_one_message(stackfall("record", "-o", path, "false"), 125, "--force")
    assert stackfall("record", "-gF99", "-o", path, "--force", "false").returncode == 1
    assert [process["exit"] for process in stackfall.open(path).json()["processes"]] == [1]

    assert stackfall("record", "-o", ".", "--force", "true", cwd=path).returncode == 0
    assert [process["exit"] for process in stackfall.open(path).json()["processes"]] == [0]

    (path / "thesis.txt").write_text("precious")
    Path("true.sfall").write_text("precious")
    assert_one_message(stackfall("record", "-o", path, "--force", "true"), 125, "left alone")
    assert_one_message(stackfall("record", "true"), 125, "left alone")
    assert (path / "thesis.txt").read_text() == Path("true.sfall").read_text() == "precious"


def test_a_misplaced_option_is_passed_on_with_one_line(stackfall):
    arguments = ["echo", "--unified-memory-profiling", "off", "-o", "x"]
    result = stackfall("run", *arguments)
    assert result.stdout == "--unified-memory-profiling off -o x\n"
    (line,) = [line for line in result.stderr.splitlines() if "went to the program" in line]
    assert "--unified-memory-profiling" in line
    assert "misplaced-option" in stackfall.open("echo.sfall").notes()
    for quiet in (["--", *arguments], ["echo", "-o", "x"], [*arguments[1:3], "echo"]):
        assert stackfall("record", *quiet).stderr == ""


def test_filters_select_processes_threads_and_times(stackfall, build):
    recording = stackfall.record(build("family.c"), "processes")
    (child,) = [p["pid"] for p in recording.json()["processes"] if p["exit"] == 3]
    assert [p["pid"] for p in recording.json("--pid", child)["processes"]] == [child]
    assert recording.seconds_under("in_fork", "--pid", child) > 0.07
    assert recording.seconds_under("in_parent", "--pid", child) == 0
    assert recording.seconds_under("in_fork", "--to", "0.09") == 0
    early, late, whole = [
        recording.json(*options)["cpu"]["samples"]
        for options in (["--to", "0.2"], ["--from", "200ms"], [])
    ]
    assert early and late and early + late == whole

    recording = stackfall.record(build("family.c"), "threads")
    (thread,) = recording.json("--thread", "named late")["cpu"]["threads"]
    for name in ("named late", thread["thread"]):
        assert recording.seconds_under("in_posix_thread", "--thread", name) > 0.07
        assert not any("in_parent" in stack for stack in recording.folded("--thread", name))
    assert_one_message(stackfall("report", "--thread", "nobody", recording.path), 2, "nobody")
    assert_one_message(stackfall("report", "--pid", "1", recording.path), 2, "no process 1")


@pytest.mark.slow
@pytest.mark.parametrize("columns", [60, 80, 200])
def test_the_report_fits_the_terminal(stackfall, build, columns):
    script = f"{build('names.cpp')} & {build('deep.c')} 900 0.2; wait"
    report = stackfall("run", "sh", "-c", script, env={"COLUMNS": str(columns)}).stderr
    assert max(map(len, report.splitlines())) <= columns
    assert len(report.splitlines()) < 110
    assert (
        report.index("exited with status 0")
        < report.index("Hot functions")
        < report.index("Call tree")
    )


def test_colour_is_for_terminals_only(stackfall, build):
    recording = stackfall.record(build("deep.c"), 1, 0.3)

    def on_terminal(**env):
        pid, terminal = pty.fork()
        if pid == 0:
            os.execve(stackfall.command, ["stackfall", "report", recording.path], env)
        output = b""
        try:
            while block := os.read(terminal, 4096):
                output += block
        except OSError:
            pass
        os.waitpid(pid, 0)
        os.close(terminal)
        assert b"bottom" in output
        return output

    assert b"\033[1m" in on_terminal(TERM="xterm")
    assert b"\033[1m" not in on_terminal(TERM="xterm", NO_COLOR="1")
    assert "\033" not in recording.text()


def test_hostile_names_stay_text(stackfall, build):
    name = os.fsdecode(b'a;b\n\033[2J"\\\xff%s')
    succeed(["objcopy", "--redefine-sym", "bottom=" + name, build("deep.c", "-g0"), "renamed"])
    shutil.move("renamed", name)
    recording = stackfall.record("./" + name, 1, 0.1, verb="run")
    for output in (recording.result.stderr, recording.read("export", "--format=folded")):
        assert not re.search("[\033\udc80-\udcff]", output)
    assert 'a:b\\x0a\\x1b[2J"\\\\xff%s' in {stack[-1] for stack in recording.folded()}
    assert recording.json()["cpu"]["functions"][0]["function"] == name.replace("\udcff", "\ufffd")


def test_folded_output_makes_a_flame_graph(stackfall, build):
    recording = stackfall.record(build("call_graph.c"))
    assert recording.read("export", "--format", "folded", "-o", "out.folded") == ""
    script = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
    graph = succeed(["perl", script, "out.folded"])
    assert "Ignored" not in graph.stderr
    assert f"all ({sum(recording.folded().values()):,} samples" in graph.stdout
    assert "leaf_plain" in graph.stdout
    full = stackfall("export", "--format", "folded", "-o", "/dev/full", recording.path)
    assert full.returncode == 2 and "No space left" in full.stderr


def test_json_has_the_contracts_keys_and_the_reference_has_them_all(stackfall, build):
    text = stackfall.record(build("endings.c"), "segfault", status=139).read("report", "--json")
    report = json.loads(text)
    assert (report["version"], report["lost"]) == (1, 0)
    assert report["processes"][0]["command"].endswith("endings segfault")
    assert report["gpu"].keys() >= {"activities", "api"} and not any(report["gpu"].values())
    reference = (ROOT / "docs" / "reference.md").read_text()
    assert [key for key in set(re.findall(r'"(\w+)": ', text)) if f"`{key}`" not in reference] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_and_the_manuals_have_its_options(stackfall, command):
    text = succeed([stackfall.command, command, "--help"]).stdout
    assert f"  stackfall {command}" in text.split("Examples:")[1]
    assert command in succeed([stackfall.command, "--help"]).stdout
    page = stackfall.prefix / "share" / "man" / "man1" / "stackfall.1"
    manual = execute(["man", "--warnings", "-E", "ascii", "-l", page], env={"MANWIDTH": "500"})
    assert manual.stderr == ""
    reference = (ROOT / "docs" / "reference.md").read_text()
    for option in re.findall(r"^ +(?:-\w, )?(--?[\w-]+)", text, re.MULTILINE):
        assert option in manual.stdout and option in reference


def test_doctor_tries_things_out(stackfall, build):
    text = succeed([stackfall.command, "doctor"]).stdout
    assert re.search(r"^(ok|note) +sampling +\d+ Hz", text, re.MULTILINE)
    assert re.search(r"^ok +stacks", text, re.MULTILINE)
    assert "CUDA" in text and not os.listdir()
    confined = succeed([build("sandbox.c"), "deny", stackfall.command, "doctor"]).stdout
    assert "CAP_PERFMON" in confined


def test_a_missing_agent_is_named(stackfall):
    shutil.copy(stackfall.command, "stackfall")
    assert_one_message(execute(["./stackfall", "run", "true"]), 125, "libstackfall.so")
    doctor = execute(["./stackfall", "doctor"])
    assert doctor.returncode == 1 and "FAIL  agent" in doctor.stdout


def test_force_follows_no_link_into_another_recording(stackfall):
    for name in ("first", "other"):
        succeed([stackfall.command, "record", "-o", name, "true"])
    Path("first/unprivileged").symlink_to("../other")
    assert stackfall("record", "--force", "-o", "first", "true").returncode == 125
    assert stackfall.open("other").json()["processes"]

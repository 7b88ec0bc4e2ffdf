"""Real programs, and programs that do odd things, give the same results with Stackfall."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import PROGRAMS, ROOT, SOAK, build_go, execute, outcome, succeed

WAYS = {"default": [], "heap": ["--heap"], "5kHz": ["-F", 5000]}
CONTORTIONS = """drops_privileges changes_root clears_its_environment closes_its_standard_streams
    switches_stacks starts_many_threads keeps_many_threads jumps_out_of_handlers
    waits_under_a_mask""".split()
CPYTHON_TESTS = "signal threadsignals threading thread subprocess fork1 wait4 select faulthandler"
BRIEF_CPYTHON_TESTS = [
    "PosixTests",
    "RaiseSignalTest",
    "test_signals",
    "test_lock_*",
    "test_error*",
]

TSAN = ["-fsanitize=thread", f"-I{ROOT / 'include'}"]

GIT = """
export GIT_AUTHOR_DATE='2001-01-01 00:00 +0000' GIT_COMMITTER_DATE='2001-01-01 00:00 +0000'
git() { command git -c user.name=Test -c user.email=test@example.org "$@"; }
set -e; git init -q -b main first; cd first; cp -r "$0" src; git add .; git commit -qm one
git checkout -qb side; echo >> src/more; git add .; git commit -qm two; git checkout -q main
echo note > note; git add note; git commit -qm three; git merge -q side -m four
git gc -q --aggressive; git clone -q --no-local . ../second; cd ../second
git fsck --strict; git log --stat --format='%H %s'; git grep -c journal_event
"""
MAKEFILE = """
SOURCES := $(wildcard $(addprefix $(ROOT)/src/, $(addsuffix /*.c, $(PARTS))))
OBJECTS := $(SOURCES:$(ROOT)/src/%.c=%.o)
all: $(OBJECTS)
\t@cat $^ | cksum
$(OBJECTS): %.o: $(ROOT)/src/%.c
\t@mkdir -p $(@D) && $(CC) -O1 -D_GNU_SOURCE -DSTACKFALL_VERSION='"0"' -I$(ROOT)/src -c $< -o $@
"""
NODE = """
const { Worker } = require("worker_threads"), { execSync } = require("child_process");
const work = () => {
  let text = "";
  for (let i = 0; i < 3e4; i++) text = JSON.stringify({ i, was: text.slice(-60) });
  return require("zlib").deflateSync(text).toString("hex");
};
const deep = () => deep() + 1;
try { deep(); } catch (error) { console.log(error.name); }
console.log(work(), String(execSync("echo child")));
process.once("SIGUSR2", () => new Worker(`console.log((${work})())`, { eval: true }));
process.kill(process.pid, "SIGUSR2");
setTimeout(() => {}, 100);
"""


@pytest.mark.slow
@pytest.mark.parametrize("way", ["heap", "5kHz"])
@pytest.mark.parametrize("mode", CONTORTIONS)
def test_a_contortion_is_unharmed_and_recorded(stackfall, build, mode, way):
    program = build("contortions.c", f"-I{ROOT / 'include'}", "-Wl,-z,now")
    recording = stackfall.record(program, mode, options=WAYS[way])
    assert outcome(recording.result) == outcome(succeed([program, mode]))
    report = recording.json()
    assert report["lost"] <= (mode == "jumps_out_of_handlers")
    assert "damaged" not in recording.notes()
    assert recording.seconds_under("busy") == pytest.approx(0.3, rel=0.25)
    if way == "heap":
        assert report["heap"]["count"] >= 20000 + 10000 * ("many_threads" in mode)


def make(build):
    Path("Makefile").write_text(MAKEFILE)
    parts = "base journal unwind attach store profile views launch cli" if SOAK else "journal"
    return ["make", "-j4", "-f", Path("Makefile").absolute(), f"ROOT={ROOT}", f"PARTS={parts}"]


def java(build):
    succeed(["javac", "-d", ".", PROGRAMS / "java" / "Strenuous.java"])
    return ["java", "-Xss512k", "-cp", Path.cwd(), "Strenuous"]


def gdb(build):
    commands = ["break bottom", "run", "bt 2", "delete", "continue"]
    quiet = ["-iex", "set print address off", "-iex", "set print inferior-events off"]
    options = [word for command in commands for word in ("-ex", command)]
    return ["gdb", "-batch", "-nx", *quiet, *options, "--args", build("deep.c"), 1, 0.05]


COMMANDS = {
    "make": make,
    "git": lambda build: ["sh", "-c", GIT, ROOT / "src" / ("" if SOAK else "journal")],
    "java": java,
    "node": lambda build: [shutil.which("node"), "-e", NODE],
    "go": lambda build: [build_go("static", source="strenuous.go")],
    "cgo": lambda build: [
        build_go("dynamic", "-ldflags=-linkmode=external", source="strenuous.go", CGO_ENABLED="1")
    ],
    "rust": lambda build: [build("strenuous.rs")],
    "asan": lambda build: [build("observer.c", "-fsanitize=address"), "cancels"],
    "tsan": lambda build: [build("contortions.c", *TSAN), "clears_its_environment"],
    "clang-tsan": lambda build: [
        build("contortions.c", *TSAN, cc="clang"),
        "clears_its_environment",
    ],
    "gdb": gdb,
}


def in_new_directory(name):
    os.mkdir(name)
    return {"cwd": name, "timeout": 900}


@pytest.mark.slow
@pytest.mark.soak
@pytest.mark.parametrize("name", COMMANDS)
def test_a_real_program_gives_the_same_result(stackfall, build, name):
    command = COMMANDS[name](build)
    bare = succeed(command, **in_new_directory("bare"))
    assert bare.stdout
    for way, options in WAYS.items():
        recording = stackfall.record(*command, options=options, **in_new_directory(way))
        assert outcome(recording.result) == outcome(bare), way
        report = recording.json()
        assert report["cpu"]["samples"] and not report["lost"], way


@pytest.mark.slow
@pytest.mark.soak
def test_cpythons_own_tests_give_the_same_results(stackfall):
    def verdicts(name):
        cases = ElementTree.parse(Path(name, "results.xml")).iter("testcase")
        bad = {"failure", "error", "skipped"}
        return {c.get("name"): sorted(bad & {part.tag for part in c}) for c in cases}

    modules = CPYTHON_TESTS.split() if SOAK else ["signal", "threadsignals", "select"]
    chosen = [] if SOAK else [f"-m{name}" for name in BRIEF_CPYTHON_TESTS]
    command = ["/usr/bin/python3", "-m", "test", "--junit-xml=results.xml", *chosen]
    command += [f"test_{module}" for module in modules]
    commands = {"bare": command}
    for way, options in WAYS.items():
        commands[way] = [stackfall.command, "record", *options, "--", *command]
    # They mostly sleep.
    with ThreadPoolExecutor(1 if SOAK else len(commands)) as pool:
        runs = pool.map(lambda way: execute(commands[way], **in_new_directory(way)), commands)
        statuses = dict(zip(commands, (run.returncode for run in runs)))
    expected = verdicts("bare")
    assert list(expected.values()).count([]) >= (600 if SOAK else 10)
    for way in WAYS:
        assert (verdicts(way), statuses[way]) == (expected, statuses["bare"]), way
    print(len(expected), "tests")

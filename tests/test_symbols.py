"""Names, lines and inlined frames: right, or left out with a message."""

import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from harness import PROGRAMS, build_go, execute, hottest_stack, line_of, succeed, wait_until


def hottest(recording, *options):
    return recording.json(*options)["cpu"]["functions"][0]


def assert_named_with_line(function):
    assert (function["function"], function["line"]) == ("bottom", line_of("deep.c", "hot line"))
    assert Path(function["file"]).exists()


def split_debug(program, debug_file):
    Path(debug_file).parent.mkdir(parents=True, exist_ok=True)
    succeed(["objcopy", "--only-keep-debug", "--compress-debug-sections", program, debug_file])
    succeed(["strip", program])


@pytest.mark.slow
@pytest.mark.parametrize(
    "cc, flags",
    [
        ("gcc", ["-gdwarf-4", "-no-pie"]),
        ("gcc", ["-gdwarf-5", "-flto"]),
        ("gcc", ["-gsplit-dwarf"]),
        ("gcc", ["-Wl,--build-id=none"]),
        ("clang", ["-gdwarf-4"]),
        ("clang", ["-gdwarf-5", "-fuse-ld=lld", "-ffunction-sections", "-Wl,--gc-sections"]),
    ],
)
def test_lines_and_inlined_frames(stackfall, build, cc, flags):
    assert_named_with_line(hottest(stackfall.record(build("deep.c", *flags, cc=cc), 1, 0.1)))
    crashed = stackfall.record(build("endings.c", *flags, cc=cc), "segfault", status=139)
    stack = crashed.json()["processes"][0]["crash"]["stack"]
    assert [(f["function"], Path(f["file"]).name, f["line"], f["inlined"]) for f in stack[:3]] == [
        ("segfault", "endings.c", line_of("endings.c", "faulting"), False),
        ("run_mode", "modes.h", line_of("modes.h", "modes->run()"), True),
        ("main", "endings.c", line_of("endings.c", "= run_mode"), False),
    ]


@pytest.mark.parametrize("cc", ["g++", "clang++"])
def test_cplusplus_names(stackfall, build, cc):
    recording = stackfall.record(build("names.cpp", cc=cc))
    stacks = recording.folded()
    assert {stack[stack.index("main") + 1] for stack in stacks if "main" in stack[:-1]} >= {
        "geometry::Mesh<double>::refine",
        "geometry::scale(int)",
        "geometry::scale(double)",
        "geometry::(anonymous namespace)::smooth",
        "geometry::throw_often",
    }
    for stack in stacks:
        if "_Unwind_RaiseException" in stack and stack[0] != "[truncated]":
            thrower = stack[stack.index("main") : stack.index("_Unwind_RaiseException")]
            assert thrower == ("main", "geometry::throw_often", "geometry::fail", "__cxa_throw")
    cpu = recording.json()["cpu"]
    assert cpu["complete"] >= 0.95 * cpu["samples"]


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]])
def test_rust_names(stackfall, build, flags):
    recording = stackfall.record(build("names.rs", *flags))
    stacks = recording.folded()
    steps = {"names::physics::World::step", "<names::physics::World>::step"}
    assert steps & set(max(stacks, key=stacks.get))
    assert recording.json()["cpu"]["complete"] == recording.json()["cpu"]["samples"]


def test_functions_that_share_a_name_are_kept_apart(stackfall, build):
    program = build("namesakes.c", build("namesakes.c", "-DOTHER", "-c"))
    functions = stackfall.record(program).json()["cpu"]["functions"]
    seconds = [f["total_seconds"] for f in functions if f["function"] == "hash"]
    assert seconds == pytest.approx([0.2, 0.1], rel=0.2)


def test_stripped_code_is_grouped_by_function(stackfall, build):
    program = build("deep.c", "-O0", output="deep")
    symbols = [line.split() for line in succeed(["nm", program]).stdout.splitlines()]
    start = {words[-1]: int(words[0], 16) for words in symbols if len(words) == 3}
    succeed(["strip", program])
    stacks = stackfall.record("./deep", 2, 0.2).folded()
    stack = max(stacks, key=stacks.get)
    names = [f"deep+{start[name]:#x}" for name in ("main", "descend", "descend", "bottom")]
    assert (stack[0], *stack[-4:]) == ("_start", *names)
    assert stacks[stack] > 0.85 * sum(stacks.values())


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]])
def test_a_debug_link_is_followed_only_to_the_same_build(stackfall, build, flags):
    split_debug(build("deep.c", *flags, output="deep"), ".debug/deep.debug")
    succeed(["objcopy", "--add-gnu-debuglink=.debug/deep.debug", "deep"])
    assert_named_with_line(hottest(stackfall.record("./deep", 1, 0.1)))
    split_debug(build("phases.c", *flags, output="other"), ".debug/deep.debug")
    assert hottest(stackfall.record("./deep", 1, 0.1))["function"].startswith("deep+0x")


def test_symbols_can_be_supplied_after_sealing(stackfall, build):
    build("deep.c", output="deep")
    build_id = succeed(["readelf", "-n", "deep"]).stdout.split("Build ID: ")[1].split()[0]
    split_debug("deep", f"debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug")
    recording = stackfall.record("./deep", 1, 0.1)
    assert hottest(recording)["file"] is None
    assert_named_with_line(hottest(recording, "--symbols", "debug"))
    recording.read("seal", "--symbols", "debug")
    assert_named_with_line(hottest(recording))


def test_dwarf_shared_by_dwz_is_found(stackfall, build):
    for name in ("one", "two"):
        build("endings.c", output=name)
    succeed(["dwz", "-m", "shared.debug", "one", "two"])
    crash = stackfall.record("./one", "segfault", status=139).json()["processes"][0]["crash"]
    assert [frame["function"] for frame in crash["stack"][:3]] == ["segfault", "run_mode", "main"]


def test_debuginfod_is_asked_when_it_is_set_up(stackfall, build):
    split_debug(build("deep.c", output="deep"), "served/deep.debug")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    env = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{port}", "no_proxy": "127.0.0.1"}
    command = ["debuginfod", "-d", ":memory:", "-p", str(port), "-F", "served"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:

        def served():
            cache = {"DEBUGINFOD_CACHE_PATH": str(stackfall.fresh_name())}
            return not execute(
                ["debuginfod-find", "debuginfo", "./deep"], {**env, **cache}
            ).returncode

        try:
            wait_until(served)
            env["DEBUGINFOD_CACHE_PATH"] = os.path.abspath("cache")
            recording = stackfall.record("./deep", 1, 0.1, env=env)
        finally:
            server.kill()
    assert_named_with_line(hottest(recording))


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]])
def test_a_rebuild_never_gives_wrong_names(stackfall, build, flags):
    build("deep.c", *flags, output="deep")
    sealed = stackfall.record("./deep", 1, 0.1)
    unsealed = stackfall.preload("./deep", 1, 0.1)
    assert_named_with_line(hottest(unsealed))
    Path("kept").mkdir()
    shutil.copy2("deep", "kept")

    build("deep.c", *flags, "-Dbottom=bittom", output="deep")
    assert_named_with_line(hottest(sealed))
    assert not sealed.notes().keys() & {"changed-file", "missing-file"}
    assert hottest(unsealed)["function"].startswith("deep+0x")
    assert "deep has changed" in unsealed.notes()["changed-file"]

    Path("deep").unlink()
    assert_named_with_line(hottest(sealed))
    assert "cannot be found" in unsealed.notes()["missing-file"]
    assert_named_with_line(hottest(unsealed, "--symbols", "kept"))
    assert "cannot be found" in stackfall("seal", unsealed.path).stderr


@pytest.mark.parametrize("linking", ["-Wl,-z,lazy", "-Wl,-z,ibtplt", "-fuse-ld=lld"])
def test_stacks_lead_out_of_the_plt_and_the_vdso(stackfall, build, linking):
    program = build("library_calls.c", "-fno-builtin", linking)
    recording = stackfall.record(program, options=["-F", 5000])
    cpu = recording.json()["cpu"]
    assert ("main", "labs@plt") in {stack[-2:] for stack in recording.folded()}
    assert "[vdso]" in {function["module"] for function in cpu["functions"]}
    assert cpu["complete"] == cpu["samples"]


def test_a_rebuild_that_only_moves_lines_is_refused_without_a_build_id(stackfall, build):
    flags = ["-Wl,--build-id=none", f"-I{PROGRAMS}"]
    source = Path("moved.c").absolute()
    source.write_text((PROGRAMS / "deep.c").read_text())
    recording = stackfall.preload(build(source, *flags, output=Path("app").absolute()), 1, 0.1)
    assert_named_with_line(hottest(recording))
    source.write_text("\n" + source.read_text())
    build(source, *flags, output=Path("app"))
    assert "changed-file" in recording.notes()


def test_debug_sections_that_zstd_has_packed(stackfall, build):
    succeed(["objcopy", "--compress-debug-sections=zstd", build("deep.c"), "packed"])
    assert "ZSTD" in succeed(["readelf", "-t", "packed"]).stdout
    assert_named_with_line(hottest(stackfall.record("./packed", 1, 0.3)))


def test_the_symbols_that_fedora_embeds(stackfall, build):
    succeed(["objcopy", "--only-keep-debug", build("deep.c"), "mini"])
    succeed(["objcopy", "-S", "--keep-symbol=bottom", "mini"])
    succeed(["xz", "mini"])
    succeed(["objcopy", "-S", "--add-section", ".gnu_debugdata=mini.xz", build("deep.c"), "app"])
    assert hottest(stackfall.record("./app", 1, 0.3))["function"] == "bottom"


SPLIT = """#include "spin.h"
NOINLINE void rest(int again) __asm__("work.part.0");
NOINLINE void work(int again) { rest(again); KEEP_FRAME(); }
void rest(int again) { if (again) work(again - 1); else SPIN(0.2); KEEP_FRAME(); }
int main(int count, char **arguments) { work(count - 1); return !arguments; }
"""


def test_a_part_of_a_function_is_no_recursion(stackfall, build):
    Path("split.c").write_text(SPLIT)
    program = build(Path("split.c").absolute(), f"-I{PROGRAMS}", "-g0")
    once = stackfall.record(program)
    assert "(recursive)" not in once.text() and hottest_stack(once.folded())[-2:] == (
        "main",
        "work",
    )
    twice = stackfall.record(program, "again")
    assert "(recursive)" in twice.text()
    assert hottest_stack(twice.folded())[-3:] == ("main", "work", "work")


def test_a_go_function_may_be_called_cold(stackfall):
    Path("cold.go").write_text((PROGRAMS / "tally.go").read_text().replace("fib", "cold"))
    program = build_go("cold", source=Path("cold.go").absolute())
    functions = stackfall.record(program, 1).json()["cpu"]["functions"]
    assert "main.cold" in [function["function"] for function in functions]


@pytest.mark.parametrize(
    "change, options, flags",
    [
        ("rm libwork.so", [], []),
        ("mv newer.so libwork.so", [], ["-Wl,--build-id=none"]),
        ("mv newer.so libwork.so", ["--sampler", "ptrace"], []),
    ],
    ids=["deleted", "upgraded", "outside"],
)
def test_a_library_that_loses_its_file_keeps_its_names(stackfall, change, options, flags):
    Path("work.c").write_text('#include "spin.h"\nvoid work(void) { SPIN(0.3); }')
    Path("main.c").write_text(
        "#include <stdlib.h>\nvoid work(void);"
        "int main(int n, char **words) { work(); n = system(words[1]); work(); return n; }"
    )
    library = ["gcc", "-D_GNU_SOURCE", "-shared", "-fPIC", f"-I{PROGRAMS}", "work.c", *flags]
    succeed([*library, "-O1", "-o", "libwork.so"])
    succeed([*library, "-O0", "-o", "newer.so"])
    succeed(["gcc", "main.c", "-L.", "-lwork", "-Wl,-rpath,$ORIGIN", "-o", "main"])
    recording = stackfall.record("./main", change, options=options)
    assert recording.seconds_under("work") > 0.5
    assert not recording.notes().keys() & {"missing-file", "changed-file"}

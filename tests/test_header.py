"""Ranges, marks and pauses, through stackfall.h."""

import pytest
from harness import line_of, share_under, succeed

WAYS = {
    "c": ("gcc",),
    "c++": ("g++",),
    "fixed address": ("gcc", "-fno-pie", "-no-pie"),
    "clang": ("clang", "-O0"),
}


@pytest.fixture
def annotated(stackfall, build):
    def compile_with(cc, *flags):
        strict = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
        return build("annotated.c", f"-I{stackfall.prefix}/include", *strict, *flags, cc=cc)

    return compile_with


@pytest.mark.parametrize("way", WAYS)
def test_ranges_scope_leaks_and_a_pause_leaves_work_out(stackfall, annotated, way):
    recording = stackfall.record(annotated(*WAYS[way]), options=["--heap"])
    leaks = recording.leaks()
    assert sorted((leak["bytes"], leak["test"], leak["range"]) for leak in leaks["leaks"]) == [
        (100, "load", "load"),
        (300, "load", "load"),
        (400, None, None),
        (600, "parse", "parse"),
    ]
    assert [(test["test"], test["bytes"]) for test in leaks["tests"]] == [
        ("parse", 600),
        ("load", 400),
    ]
    assert "made in range parse" in recording.read("leaks")

    report = recording.json()
    ranges = {row["name"]: row for row in report["gpu"]["ranges"]}
    assert {name: row["calls"] for name, row in ranges.items()} == {
        "load": 1,
        "parse": 3,
        "loaded": 1,
    }
    assert f"annotated.c:{line_of('annotated.c', 'the mark')}" in recording.text()
    stacks = recording.folded()
    assert share_under(stacks, "unwatched") == 0
    assert share_under(stacks, "watched") > 0.8
    assert report["cpu"]["seconds"] < 0.15
    assert "program-paused" in recording.notes()


@pytest.mark.parametrize("flags", [(), ("-static",), ("-std=c99", "-D_POSIX_C_SOURCE=200809L")])
def test_it_does_nothing_without_stackfall(annotated, flags):
    program = annotated("gcc", *flags)
    assert succeed([program]).stderr == ""
    assert "stackfall" not in succeed(["nm", "--undefined-only", program]).stdout

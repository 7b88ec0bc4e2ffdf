"""NVTX, which needs no GPU."""

import csv

import pytest
from harness import line_of

HOSTILE = '=1+1 "quoted", \x1b[31m'


@pytest.fixture
def program(build, cuda_headers):
    return build("ranges.c", *cuda_headers, "-ldl")


def test_every_form_of_range_and_mark_is_recorded(stackfall, program):
    recording = stackfall.record(program)
    assert recording.result.stdout == "0 0 1 1 0 0 -1\n"
    rows = {row["name"]: row for row in recording.json()["gpu"]["ranges"]}
    assert {name: (r["kind"], r["domain"], r["calls"], r["timed"]) for name, r in rows.items()} == {
        "outer": ("range", None, 1, 1),
        "registered": ("range", "library", 1, 1),
        "wide é世😀": ("range", None, 1, 1),
        "handed over": ("range", None, 1, 1),
        "never ended": ("range", None, 1, 0),
        HOSTILE: ("mark", None, 1, 0),
        None: ("mark", None, 1, 0),
    }
    assert 0.02 < rows["outer"]["seconds"] < rows["registered"]["seconds"] - 0.04
    assert rows["outer"]["stack"][0]["line"] == line_of("ranges.c", "the range")
    assert "never ended [1 not ended]" in recording.text("--all")


def test_names_stay_text(stackfall, program):
    recording = stackfall.record(program)
    trace = stackfall("nvprof", "-i", recording.path, "--print-api-trace", "--csv").stderr
    assert "\x1b" not in trace + recording.text("--all")
    assert '[Marker] =1+1 "quoted", \\x1b[31m (Domain: <unnamed>)' in [
        row[2] for row in csv.reader(trace.splitlines()[1:])
    ]


def test_ranges_are_recorded_without_the_launcher_and_not_with_no_cuda(stackfall, program):
    assert len(stackfall.preload(program).json()["gpu"]["ranges"]) == 7
    assert stackfall.record(program, options=["--no-cuda"]).json()["gpu"]["ranges"] == []


@pytest.mark.parametrize("flags", [(), ("-O0",), ("-fno-omit-frame-pointer",)], ids=str)
def test_a_stack_is_never_taken_for_one_that_came_before(stackfall, build, cuda_headers, flags):
    recording = stackfall.record(build("ranges.c", *cuda_headers, *flags, "-ldl"), "look-alikes")
    rows = recording.json()["gpu"]["ranges"]
    assert len(rows) == 3000 and {row["stack"][-1]["function"] for row in rows} == {"_start"}
    ways = {(row["name"].split()[0], *(f["function"] for f in row["stack"][:2])) for row in rows}
    assert ways == {(way, "leaf", way) for way in ("left", "right", "padded")}


def test_ranges_with_a_payload_are_named_by_its_message(stackfall, build, cuda_headers):
    rows = stackfall.record(build("payloads.c", *cuda_headers, "-ldl")).json()["gpu"]["ranges"]
    assert {row["name"]: (row["domain"], row["calls"], row["timed"]) for row in rows} == {
        "pointed to": ("library", 1, 1),
        "embedded": ("library", 1, 1),
        "registered": ("library", 1, 0),
        "in attributes": ("library", 1, 1),
        "only numbers": ("library", 1, 0),
        "plain": (None, 1, 0),
    }

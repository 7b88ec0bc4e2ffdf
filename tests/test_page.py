"""The web page, in Chromium. tests/web/drive.js does the clicking."""

import json
import os
import shutil
import sqlite3
from pathlib import Path

import pytest
from harness import PROGRAMS, ROOT, data_of, line_of, node


def drive(scenario, recording, *options, **facts):
    return node("drive.js", scenario, recording.export("html", *options), json.dumps(facts))


def percent_under(recording, function):
    return 100 * recording.seconds_under(function) / recording.json()["cpu"]["seconds"]


@pytest.mark.slow
def test_a_crash_on_the_cpu(samples):
    recording = samples("cpu")
    report = recording.json()
    crash = report["processes"][0]["crash"]["stack"][0]["function"]
    leaf = report["cpu"]["functions"][0]["function"]
    drive(
        "cpu",
        recording,
        crash=crash,
        hot="main$",
        percent=percent_under(recording, "main"),
        leaf=leaf,
    )


@pytest.mark.slow
def test_opencl(samples):
    recording = samples("opencl")
    database = sqlite3.connect(recording.export("sqlite"))
    (halfway,) = database.execute(
        "SELECT start_ns / 1e9 FROM ranges WHERE name = 'halfway'"
    ).fetchone()
    launch = ["compute", f"opencl.h:{line_of('opencl.h', 'the launch')}", "/* the launch */"]
    facts = {"queue": "OpenCL queue 1", "kernel": "twice", "launch": launch, "halfway": halfway}
    drive("opencl", recording, percent=percent_under(recording, "solve"), **facts)


@pytest.mark.slow
def test_cuda(samples):
    recording = samples("work_shapes")
    rows = recording.json()["gpu"]["activities"]
    kernel = rows[0]["name"].split("(")[0]
    percent = 100 * rows[0]["seconds"] / sum(row["seconds"] for row in rows)
    facts = {"queue": "GPU 0 stream", "kernel": kernel, "launch": ["work.cu:", "main"]}
    drive("cuda", recording, percent=percent, kernels=[row["name"] for row in rows], **facts)


@pytest.mark.slow
def test_a_failed_allocation_is_marked(samples):
    drive("shortage", samples("opencl_exhausted"))


def test_its_totals_are_the_reports(samples):
    recording = samples("opencl")
    report, data = recording.json(), data_of(recording.export("html"))
    gpu = sum(row["seconds"] for row in report["gpu"]["activities"])
    leaked = sum(k["bytes"] for k in recording.leaks()["leaks"] if k["severity"] != "note")
    expected = [
        round(1e9 * report["cpu"]["seconds"]),
        round(1e9 * gpu),
        report["heap"]["bytes"] + (7 << 20),
        leaked,
    ]
    assert [sum(weight["loads"][1::2]) for weight in data["weights"]] == expected
    assert [sum(weight["marks"][1::4]) for weight in data["weights"][1:]] == expected[1:]
    assert not data["merges"]


@pytest.mark.slow
def test_a_large_recording_is_merged_and_says_so(stackfall):
    bench = Path(os.environ["STACKFALL_BUILD"], "bench")
    script = (
        f"echo | {bench}/allocations 90000 2000000; STACKFALL_HEAP=0 {bench}/opencl_calls 80000"
    )
    recording = stackfall.record("sh", "-c", script, options=["--heap", "--no-cuda"])
    report, page = recording.json(), recording.export("html")
    data = data_of(page)
    assert page.stat().st_size < 20e6
    merges = " ".join(node("drive.js", "timed", page, '{"search": "go_left"}')["merges"])
    assert (
        "[merged]" in merges
        and "neighbours shorter than" in merges
        and "allocations are merged" in merges
    )
    calls = sum(sum(t["slices"][4::9]) for t in data["tracks"] if t["kind"] == "API")
    assert calls == sum(row["calls"] for row in report["gpu"]["api"])
    allocated = data["weights"][2]
    assert sum(allocated["loads"][1::2]) > report["heap"]["bytes"]
    assert sum(allocated["marks"][1::4]) / sum(allocated["loads"][1::2]) > 0.999


def test_sources_come_from_where_the_user_says(stackfall, build):
    shutil.copy(PROGRAMS / "deep.c", "moved.c")
    recording = stackfall.record(build(Path("moved.c").absolute(), f"-I{PROGRAMS}"), 1, 0.05)

    def source(*options):
        files = data_of(recording.export("html", *options))["files"]
        return next(file for file in files if file["path"].endswith("moved.c"))

    assert "SPIN" in str(source()["lines"]) and not source()["newer"]
    assert "lines" not in source("--source", "off")
    Path("elsewhere").mkdir()
    os.utime(shutil.move("moved.c", "elsewhere"), (4e9, 4e9))
    assert "lines" not in source() and source("--source", "elsewhere")["newer"]
    Path("moved.c").symlink_to(ROOT / "LICENSE")
    assert "lines" not in source()

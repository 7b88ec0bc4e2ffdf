"""`stackfall nvprof` on programs that run on a real GPU."""

import csv
import re
import sqlite3
from pathlib import Path

import pytest
from cuda_checks import STEP, WORK, WORK_FLAGS
from harness import ROOT, execute, line_of

VECTOR_ADD = ROOT / "examples" / "vector_add.cu"


@pytest.fixture
def nvprof(stackfall, build):
    def run(*options, mode, status=0):
        result = stackfall("nvprof", *options, build(WORK, *WORK_FLAGS), mode)
        assert result.returncode == status, result.stderr
        return result.stderr

    return run


def calls(text):
    """By name, from a summary in CSV."""
    rows = [row for row in csv.reader(text.splitlines()) if len(row) == 8 and row[3].isdigit()]
    return {row[7]: int(row[3]) for row in rows}


def test_the_crashing_vector_add_has_all_three_tables(stackfall, build):
    link = Path("nvprof").absolute()
    link.symlink_to(stackfall.command)
    program = build(VECTOR_ADD)
    result = execute([link, program, "crash", "--unified-memory-profiling", "off"])
    print(result.stderr)
    assert (result.returncode, result.stdout) == (15, "y[0] = 12\n")
    lines = result.stderr.splitlines()
    assert [re.sub(r"^==\d+== ", "", line).split(":")[0] for line in lines[1:3]] == [
        "Profiling application",
        "Profiling result",
    ]
    assert re.match(r" GPU activities: +100.00% +\S+ +10 .*add\(int, float const \*, ", lines[4])
    tables, rest = result.stderr.split("======== Error: Application received signal 11\n")
    assert "cudaMallocManaged" in tables and re.search(r"8.000000MB +\S+ +Host To Device", tables)
    assert f"vector_add.cu:{line_of(VECTOR_ADD, '// freed')}" in rest
    assert "--unified-memory-profiling stands after the program's name" in rest


def test_options_choose_what_is_traced(nvprof):
    late = calls(nvprof("--csv", "--profile-from-start", "off", mode="window"))
    assert late[STEP] == late["cudaLaunchKernel"] == 30 and "cudaMalloc" not in late
    driver = calls(nvprof("--csv", "--profile-api-trace", "driver", mode="shapes"))
    assert driver["cuLaunchKernel"] == 1 and "cudaMalloc" not in driver
    assert "Unified Memory" not in nvprof("--unified-memory-profiling", "off", mode="thrash")
    assert calls(nvprof("--csv", "--concurrent-kernels", "off", mode="contexts"))[STEP] == 9


def test_an_export_reads_as_the_run_did(stackfall, nvprof):
    text = nvprof("-s", "-o", "ranges.nvvp", mode="ranges")
    imported = stackfall("nvprof", "-i", "ranges.nvvp").stderr
    assert re.sub(r"==\d+== ", "======== ", text).splitlines()[2:-1] == imported.splitlines()
    assert text.splitlines()[-1].endswith(f"Generated result file: {Path.cwd()}/ranges.nvvp")
    assert "Profiling result" not in nvprof("-f", "-o", "ranges.nvvp", mode="ranges")


def test_child_processes_are_shown_on_request(nvprof):
    assert "--profile-child-processes" in nvprof(mode="workers")
    files = ["-s", "--csv", "-o", "%p.nvvp", "--log-file", "%p.log"]
    assert nvprof("--profile-child-processes", *files, mode="workers") == ""
    counts = {log.stem: calls(log.read_text())[STEP] for log in Path().glob("*.log")}
    assert sorted(counts.values()) == [10, 20]
    query = "select count(*) from CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL"
    for pid, count in counts.items():
        assert sqlite3.connect(f"{pid}.nvvp").execute(query).fetchone() == (count,)


def test_a_timeout_ends_a_hung_program_and_keeps_its_tables(nvprof):
    text = nvprof("--csv", "-t", "3", mode="hang")
    assert "Execution timeout" in text and calls(text)[STEP] == 500


def test_a_fault_is_named_after_the_tables(nvprof):
    tables, rest = nvprof(mode="illegal", status=9).split("returned non-zero code 1\n")
    assert STEP in tables and "A kernel faulted" in rest

"""Names from a profiled program stay text, in every view and export."""

import gzip
import json
import os
import re
import sqlite3
from xml.etree import ElementTree

import pytest
from harness import ROOT, Recording, execute, node, succeed

pytestmark = pytest.mark.slow

NASTY = b"</script><b>\"';\n\033[2J\xff<!--"
SHOWN = "</script><b>\"';\\x0a\\x1b[2J\\xff<!--"
RAW = re.compile("[\033\udc80-\udcff]")
SOURCE = """
#include <gtest/gtest.h>
#include "opencl.h"
#include "spin.h"
#line 1 "@file"
extern "C" NOINLINE void @function()
{
    SPIN(0.1);
    const char *source = "kernel void @kernel(global int *a) { a[0] = 1; }";
    program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    MUST(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    kernel = clCreateKernel(program, "@kernel", NULL);
    cl_mem lost = BUFFER(MIB);
    MUST(clSetKernelArg(kernel, 0, sizeof lost, &lost));
    MUST(launch(NULL));
}
TEST(Suite, @test) { open_device(); @function(); close_device(); }
"""


def nasty(role):
    return b"=" + role.encode() + NASTY


def stand_in(role):
    """No compiler takes such a name for a function, a kernel or a test. This is as long."""
    return role.ljust(len(nasty(role)), "x")


@pytest.fixture(scope="module")
def recording(stackfall, build, scratch):
    directory = scratch / "names"
    directory.mkdir()
    text = SOURCE.replace(
        "@file", "".join(f"\\{b:03o}" for b in b"=file" + NASTY.replace(b"/", b"") + b".c")
    )
    (directory / "names.cpp").write_text(
        re.sub("@(function|kernel|test)", lambda m: stand_in(m[1]), text)
    )
    flags = [f"-I{ROOT / 'tests' / 'programs'}", "-lgtest", "-lgtest_main", "-lOpenCL"]
    program = build(directory / "names.cpp", *flags, "-O0")
    renamed = directory / os.fsdecode(b"=" + NASTY.replace(b"/", b""))
    renamed.write_bytes(program.read_bytes())
    renamed.chmod(0o755)
    env = {"LD_PRELOAD": str(stackfall.agent), "STACKFALL_OUTPUT": str(directory / "r.sfall")}
    succeed([renamed], env=env)
    for journal in (directory / "r.sfall").iterdir():
        data = journal.read_bytes()
        for role in ("kernel", "test"):
            data = data.replace(stand_in(role).encode(), nasty(role))
        journal.write_bytes(data)
    renamed.write_bytes(
        program.read_bytes().replace(stand_in("function").encode(), nasty("function"))
    )
    succeed([stackfall.command, "seal", directory / "r.sfall"])
    return Recording(stackfall, directory / "r.sfall")


def assert_shown(text, *roles):
    assert not RAW.search(text)
    for role in roles:
        assert f"={role}{SHOWN.replace('/', '') if role == 'file' else SHOWN}" in text, role


def strings_in(value):
    if isinstance(value, (dict, list, tuple)):
        return " ".join(map(strings_in, value.values() if isinstance(value, dict) else value))
    return value if isinstance(value, str) else ""


def test_in_the_terminal(stackfall, recording, samples):
    def output(*arguments):
        result = execute([stackfall.command, *arguments, recording.path], env={"COLUMNS": "600"})
        assert result.returncode == 0
        return result.stdout + result.stderr

    assert_shown(output("report"), "function", "file", "kernel", "test")
    assert_shown(output("leaks"), "function", "file", "test")
    assert_shown(output("top", "--total"), "function", "file", "kernel")
    assert_shown(output("diff", samples("opencl").path), "function", "test")


def test_in_the_page(recording):
    seen = node("drive.js", "names", recording.export("html"))
    assert_shown(" ".join(seen[:-1]), "function", "file", "kernel", "test")
    assert_shown(seen[-1], "function", "file", "kernel", "test")


def test_in_json(recording, samples):
    exact = NASTY.decode(errors="replace")
    assert f"=kernel{exact}" in strings_in(recording.json())
    assert f"=test{exact}" in strings_in(recording.leaks())
    assert f"=function{exact}" in strings_in(
        json.loads(recording.read("diff", "--json", samples("cpu").path))
    )


def test_in_the_exports(recording):
    def parsed(form, *options):
        return strings_in(json.loads(recording.export(form, *options).read_text()))

    assert_shown(parsed("chrome"), "function", "file", "kernel", "test")
    assert_shown(parsed("speedscope", "--weight", "gpu"), "function", "file", "kernel")
    profile = recording.export("pprof", "--weight", "gpu")
    assert NASTY[-9:] not in gzip.decompress(profile.read_bytes())
    assert_shown(
        succeed(["go", "tool", "pprof", "-raw", profile]).stdout, "function", "file", "kernel"
    )
    database = sqlite3.connect(recording.export("sqlite"))
    rows = [
        database.execute(f"SELECT * FROM {t}").fetchall()
        for t in ("frames", "activities", "ranges")
    ]
    assert_shown(strings_in(rows), "function", "file", "kernel", "test")
    (stack,) = recording.folded("--weight", "gpu")
    assert stack[-1] == "=kernel" + SHOWN.replace(";", ":")
    report = ElementTree.parse(recording.export("junit"))
    cases = [[case.attrib, *case.itertext()] for case in report.iter("testcase")]
    assert_shown(strings_in(cases), "test")

"""Input past a stated limit is refused or cut, quickly and within 1 GB."""

import resource
import shutil
import sqlite3
import struct
import zlib
from pathlib import Path

import journals
import pytest
from harness import ROOT, succeed
from journals import record

FORMATS = "html chrome pprof speedscope folded sqlite".split()


@pytest.fixture
def capped(stackfall):
    """The limit on CPU time only tells an end from none."""

    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (20,) * 2)

    return lambda *arguments: stackfall(*arguments, preexec_fn=limit)


def write_recording(*chunks, flags=0):
    Path("r.sfall").mkdir()
    Path("r.sfall", "a.journal").write_bytes(journals.header(flags=flags) + b"".join(chunks))


def chunks_of(records):
    """Of one stream, sealed, with 4,000 records in each."""
    parts = [b"".join(records[at:][:4000]) for at in range(0, len(records), 4000)]
    padding = struct.pack("<2I", 0x184D2A50, 1024) + bytes(1024)
    return [
        journals.chunk(part, index=index, stored=journals.compressed(part) + padding)
        for index, part in enumerate(parts)
    ]


def test_a_journal_that_is_a_bomb_is_refused(capped):
    nodes = record(3, 1, 0x1000) * 13000
    packed = journals.compressed(nodes)
    write_recording(*[journals.chunk(nodes, index=i, stored=packed) for i in range(20000)], flags=1)
    result = capped("report", "r.sfall")
    assert result.returncode == 2 and "more than 64 times its size" in result.stderr


def test_a_real_journal_never_looks_like_a_bomb(stackfall):
    samples = record(16, 0, 0x2000, elapsed=1) * 9000
    write_recording(journals.chunk(record(4, 42) + samples))
    recording = stackfall.open("r.sfall")
    recording.read("seal")
    assert recording.journals()[0].stat().st_size < len(samples) / 32
    assert recording.json()["cpu"]["samples"] == 9000


def test_a_stack_past_the_deepest_is_cut(stackfall, capped):
    depth = 200000
    nodes = [record(3, 1, 0x1000 + i % 7) for i in range(depth)]
    sample = record(16, depth, 0x2000, elapsed=1)
    write_recording(*chunks_of([record(4, 42), *nodes, sample]), flags=1)
    for command in ["report"], *[["export", "--format", form, "-o", form] for form in FORMATS]:
        assert capped(*command, "r.sfall").returncode == 0
    (stack,) = stackfall.open("r.sfall").folded()
    assert 4096 <= len(stack) <= 4098


def test_a_debug_section_that_is_a_bomb_is_passed_over(stackfall, build, capped):
    program = build("deep.c", output=Path("deep").absolute())
    recording = stackfall.preload(program, 1, 0.05)
    packer, megabytes = zlib.compressobj(), 1200
    first = packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH)
    more = packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH)
    stream = first + more * (megabytes - 1)
    Path("bomb").write_bytes(b"ZLIB" + struct.pack(">Q", megabytes << 20) + stream)
    succeed(["objcopy", "-R", ".debug_info", "--add-section", ".bomb_00info=bomb", program])
    program.write_bytes(program.read_bytes().replace(b".bomb_00info", b".zdebug_info"))
    result = capped("report", recording.path)
    assert result.returncode == 0 and "Hottest: bottom" in result.stdout
    assert "claims to unpack to more than 32 times its size" in result.stderr


def test_a_name_that_is_a_bomb_stays_mangled(stackfall, build, capped):
    """Each pair is of two of the last, so it would be 2^34 types long."""
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    pairs = "".join(f"S0_IS{digit}_S{digit}_E" for digit in digits[1:35])
    name = f"_Z1fI1PIiiE{pairs}Evv"
    program = build("plugin.c", "-shared", "-fPIC", f"-DNAME={name}")
    result = capped("report", "--json", stackfall.record(build("loader.c"), program).path)
    assert result.returncode == 0 and name in result.stdout


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE StringTable SET value = zeroblob(2000000)",
        """ALTER TABLE StringTable RENAME TO old; CREATE VIEW StringTable AS
           WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)
           SELECT i AS _id_, printf('%.900000c', 'x') || i AS value FROM n""",
    ],
    ids=["long value", "endless view"],
)
def test_an_nvprof_file_past_the_limits_is_refused(stackfall, capped, change):
    path = stackfall.open(ROOT / "tests/fixtures/work_copies.sfall").export("nvvp")
    with sqlite3.connect(path) as database:
        database.executescript(change)
    result = capped("report", path)
    assert result.returncode == 2 and result.stderr.startswith("stackfall: "), result.stdout


def test_endless_suppressions_are_refused(capped):
    shutil.copytree(ROOT / "tests/fixtures/work_copies.sfall", "r.sfall")
    result = capped("leaks", "--suppress", "/dev/zero", "r.sfall")
    assert result.returncode == 2 and "/dev/zero" in result.stderr

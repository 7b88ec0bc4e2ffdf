"""Whose code a frame is: libraries by their whole names, and functions by their language."""

from pathlib import Path

import pytest


def sites(recording):
    leaks = recording.leaks()["leaks"]
    return {leak["bytes"]: leak["site"]["function"] for leak in leaks if leak["severity"] == "leak"}


@pytest.mark.parametrize("name", ["dlib", "pthreadpool", "cudart_helpers", "jemalloc_stats"])
def test_a_name_that_only_begins_like_a_runtimes_is_the_users(stackfall, build, name):
    library = Path(f"lib{name}.so").absolute()
    build("lookalikes.cpp", "-shared", "-fPIC", "-DLIBRARY", output=library)
    program = build("lookalikes.cpp", library, output=Path("program").absolute())
    recording = stackfall.record(program, options=["--heap"])
    assert sites(recording) == {7001: "leak_in_library", 7002: "core::leak_in_core"}


@pytest.mark.parametrize(
    "flags", [[], ["-Cstrip=debuginfo"], ["-Cstrip=debuginfo", "-Csymbol-mangling-version=v0"]]
)
def test_rusts_library_is_not_the_site(stackfall, build, flags):
    recording = stackfall.record(build("forgets.rs", *flags), options=["--heap"])
    assert sites(recording)[7001] == "forgets::forgets"

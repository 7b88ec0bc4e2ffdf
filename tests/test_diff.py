"""Comparing two recordings."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import ROOT, succeed, unwrapped


@pytest.fixture(scope="module")
def runs(stackfall, pipeline, scratch):
    shapes = {"old": (0.2, 1), "same": (0.2, 1), "slower": (0.6, 1), "leakier": (0.2, 4)}
    for name, arguments in shapes.items():
        assert stackfall("record", "-o", scratch / name, pipeline, *arguments).returncode == 0
    return {name: scratch / name for name in shapes}


def changes(stackfall, old, new, *options, status=0):
    """Of the program's own code; PoCL's times are the machine's."""
    result = stackfall("diff", "--json", *options, old, new)
    assert result.returncode == status, result.stdout
    own = ("parse", "solve", "assist", "forget")
    items = json.loads(result.stdout)["items"]
    return {i["name"]: i for i in items if i["change"] != "none" and i["name"] in own}


@pytest.mark.slow
def test_noise_is_no_change(stackfall, runs):
    assert not changes(stackfall, runs["old"], runs["same"])
    itself = stackfall("diff", "--fail-over", 0, runs["old"], runs["old"])
    assert itself.returncode == 0 and itself.stdout.startswith("Nothing got slower")


def test_a_slower_function_is_named(stackfall, runs):
    found = changes(stackfall, runs["old"], runs["slower"], "--fail-over", "10%", status=1)
    assert found.keys() == {"solve"} and found["solve"]["fails"]
    assert found["solve"]["new"] - found["solve"]["old"] == pytest.approx(0.4, rel=0.15)
    assert changes(stackfall, runs["slower"], runs["old"])["solve"]["change"] == "better"
    assert not changes(stackfall, runs["old"], runs["slower"], "--fail-over", 100000)["solve"][
        "fails"
    ]
    assert re.search(r"slower +solve", stackfall("diff", runs["old"], runs["slower"]).stdout)


def test_a_larger_leak_is_named(stackfall, runs):
    leak = changes(stackfall, runs["old"], runs["leakier"], "--fail-over", 50, status=1)["forget"]
    assert (leak["kind"], leak["old"], leak["new"], leak["new_count"]) == (
        "cl_mem",
        1 << 20,
        4 << 20,
        4,
    )
    assert (leak["test"], leak["noise"], leak["fails"]) == ("range second phase", 0, True)


def test_kernels_are_compared_and_what_cannot_be_is_said(stackfall, samples):
    result = stackfall(
        "diff", "--fail-over", 5, samples("work_loop").path, samples("work_busy").path
    )
    assert result.returncode == 1 and re.search("slower: FAILS +wait_for", result.stdout)
    text = stackfall("diff", "--json", samples("heap").path, samples("work_loop").path).stdout
    assert (
        "Heap leaks cannot be compared: only the old recording has that."
        in json.loads(text)["notes"]
    )
    reference = (ROOT / "docs" / "reference.md").read_text()
    assert not {key for key in re.findall(r'"(\w+)": ', text) if f"`{key}`" not in reference}


@pytest.mark.parametrize(
    "options, script, words",
    [
        ([], "kill -ABRT $$", "failed or was killed"),
        (["-d", "0.05"], "sleep 0.2; ls", "at a limit"),
    ],
)
def test_a_run_that_was_cut_short_does_not_pass(stackfall, options, script, words):
    stackfall("record", "-o", "whole", "sh", "-c", "true")
    stackfall("record", "-o", "cut", *options, "sh", "-c", script)
    result = stackfall("diff", "--fail-over", 1000000, "whole", "cut")
    assert result.returncode == 1 and words in unwrapped(result.stdout)
    assert stackfall("diff", "--fail-over", 5, "cut", "cut").returncode == 0


def test_one_large_launch_is_no_noise(stackfall, build):
    program = build("uneven_launches.c", "-lOpenCL")
    for name, steps in (("old", 20_000_000), ("new", 600_000_000)):
        assert stackfall("record", "-o", name, "--sampler=off", program, steps).returncode == 0
    result = stackfall("diff", "--fail-over", 5, "old", "new")
    assert re.search("slower: FAILS +count_up", result.stdout)


def test_a_leak_in_stripped_code_is_known_after_a_rebuild(stackfall):
    Path("leak.c").write_text(
        "#include <stdlib.h>\nvoid *volatile p;\n"
        "int main(int n, char **a) { while (n++ < 99) p = malloc(999); }"
    )
    for name in ("-O0", "-O2"):
        succeed(["cc", "-s", name, "leak.c", "-o", "leak"])
        stackfall("record", "--heap", "--sampler=off", "-o", f"r{name}", "./leak")
    found = json.loads(stackfall("diff", "--json", "--fail-over", 5, "r-O0", "r-O2").stdout)
    assert [(i["name"], i["change"]) for i in found["items"]] == [("leak", "none")]


def test_bad_usage_is_explained(stackfall, runs):
    for arguments, words in [
        ([runs["old"]], "two recordings"),
        ([runs["old"], "nowhere"], "nowhere"),
        (["--fail-over", "-1", runs["old"], runs["old"]], "percentage"),
    ]:
        result = stackfall("diff", *arguments)
        assert (result.returncode, result.stdout) == (2, "") and words in result.stderr


def test_a_shortfall_is_told_once(stackfall):
    stackfall("record", "--heap", "-o", "whole", "sh", "-c", "true")
    stackfall("record", "--heap", "-o", "cut", "sh", "-c", "kill -KILL $$")
    notes = json.loads(stackfall("diff", "--json", "whole", "cut").stdout)["notes"]
    (note,) = [note for note in notes if not note.startswith("Other work took")]
    assert "was killed" in note and "leaks that are not counted" in note


def test_the_headline_tells_of_waiting_that_was_not_recorded(stackfall):
    for name, seconds in (("old", 0.05), ("new", 0.8)):
        stackfall("record", "--no-wait", "-o", name, "sleep", seconds)
    result = stackfall("diff", "--fail-over", 5, "old", "new")
    assert result.returncode == 0 and result.stdout.startswith("The new run is slower by the wall")
    assert re.search("slower +Wall time", result.stdout)


def test_other_work_on_the_machine_widens_the_noise(stackfall, build):
    cpu = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    program = build("deep.c")
    with subprocess.Popen([*cpu, "sh", "-c", "while :; do :; done"]) as loop:
        try:
            for name, seconds in [("old", 0.8), ("new", 1)]:
                succeed([*cpu, stackfall.command, "record", "-o", name, program, 1, seconds])
        finally:
            loop.kill()
    result = stackfall("diff", "--fail-over", 5, "old", "new")
    assert result.returncode == 0 and "Other work took" in unwrapped(result.stdout)

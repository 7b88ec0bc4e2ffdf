"""The ledger's verdicts, and the commands that show them."""

import itertools
import os
import signal
import struct
import subprocess
import time
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import ROOT, execute, line_of, unwrapped
from opencl_checks import LEAKS, LIBRARY, MIB, by_line, serious


@pytest.fixture
def record(stackfall, build):
    return lambda mode, **options: stackfall.record(build(LEAKS, LIBRARY), mode, **options)


def line(marker):
    return line_of(LEAKS, marker)


def test_what_is_made_once_and_held_is_only_a_note(stackfall, record):
    recording = record("held_once")
    found = Counter((leak["kind"], leak["severity"]) for leak in recording.leaks()["leaks"])
    kinds = {"cl_context": 1, "cl_command_queue": 1, "cl_program": 1, "cl_kernel": 2}
    assert found == {(kind, "note"): count for kind, count in kinds.items()}
    result = stackfall("leaks", "--fail", recording.path)
    assert result.returncode == 0 and "No leaks" in result.stdout


def test_a_released_parent_is_shown_under_the_leak_that_keeps_it(record):
    recording = record("kept_alive")
    (leak,) = recording.leaks()["leaks"]
    assert (leak["site"]["line"], leak["bytes"]) == (line("the leaked part"), 0)
    assert [(e["kind"], e["bytes"], e["site"]["line"]) for e in leak["keeps_alive"]] == [
        ("cl_mem", MIB, line("the parent")),
        ("cl_context", 0, line_of("opencl.h", "the context")),
    ]
    assert "Keeps alive 1 cl_mem, 1 MiB" in recording.read("leaks")


def test_only_the_retain_without_a_release_is_named(record):
    (leak,) = record("retained").leaks()["leaks"]
    (retain,) = leak["retains"]
    assert (retain["count"], retain["site"]["line"]) == (1, line("one retain too many"))
    assert not retain["ambiguous"]


def test_a_retain_with_its_release_is_not_accused(record):
    (leak,) = record("balanced").leaks()["leaks"]
    assert (leak["bytes"], leak["retains"]) == (300, [])


def test_stacks_count_for_more_than_equal_counts(record):
    (leak,) = record("equal_counts").leaks()["leaks"]
    assert by_line(leak["retains"]).keys() == {line("as often by chance")}


def test_a_number_is_not_taken_for_a_handle(record):
    found = record("number_like_a_handle").leaks()
    assert found["objects"] and not found["misuse"] and not found["failed_calls"]


def test_the_probes_own_blocks_are_not_the_programs(record):
    stacks = record("growing", options=["--heap"]).folded("--weight", "alloc")
    assert [stack for stack in stacks if "touch" in stack]  # the driver's blocks
    assert not [stack for stack in stacks if stack[-1] in ("growing", "touch")]


def test_retains_that_cannot_be_told_apart_are_all_listed(record):
    recording = record("ambiguous")
    retains = by_line(recording.leaks()["leaks"][0]["retains"])
    assert {n: r["ambiguous"] for n, r in retains.items()} == {
        line("either this"): True,
        line("or that"): True,
    }
    assert "9 retains have no release" in recording.read("leaks")


def test_variants_of_a_program_are_notes_but_endless_ones_are_a_leak(record):
    (leak,) = serious(record("variants").leaks())
    assert (leak["count"], leak["site"]["line"]) == (1000, line("/* generated */"))


def test_a_leak_and_an_over_release_do_not_cancel_out(stackfall, record):
    recording = record("leak_and_over_release")
    leaks = recording.leaks()
    (leak,), (misuse,) = serious(leaks), leaks["misuse"]
    assert (leak["bytes"], leak["site"]["line"]) == (2048, line("the one leak"))
    assert (misuse["kind"], misuse["count"]) == ("over-release", 1)
    assert misuse["stack"][0]["line"] == line("the over-release")
    assert misuse["released"]["site"]["line"] == line("the rightful release")
    assert stackfall("leaks", "--fail", recording.path).returncode == 1
    assert stackfall("leaks", recording.path).returncode == 0


def test_an_over_release_is_recorded_before_it_can_crash(stackfall, build):
    stackfall("record", "-o", "r.sfall", build(LEAKS, LIBRARY), "double_release")
    (misuse,) = stackfall.open("r.sfall").leaks()["misuse"]
    assert misuse["site"]["line"] == line("the second of two")
    assert misuse["released"]["site"]["line"] == line("the first of two")


def test_use_after_release_includes_a_kernels_arguments(record):
    misuse = record("used_after_release").leaks()["misuse"]
    assert [(e["kind"], e["call"], e["released"]["site"]["line"]) for e in misuse] == [
        ("use-after-release", call, line("too early"))
        for call in ("clEnqueueNDRangeKernel", "clEnqueueWriteBuffer")
    ]


@pytest.mark.parametrize(
    "kind, marker", [("still-mapped", "never unmapped"), ("invalid-free", "not its start")]
)
def test_other_misuse(record, kind, marker):
    leaks = record(kind.replace("-", "_")).leaks()
    assert [(e["kind"], e["count"], e["site"]["line"]) for e in leaks["misuse"]] == [
        (kind, 1, line(marker))
    ]
    assert not leaks["leaks"]


def test_growth_is_told_from_batches_and_set_up(record):
    recording = record("growing")
    leaks = recording.leaks()
    (growth,) = leaks["growth"]
    assert (growth["kind"], growth["count"], growth["site"]["line"]) == (
        "cl_event",
        300,
        line("only grows"),
    )
    assert not leaks["leaks"]
    assert "Grew steadily to 300 cl_event" in recording.text()


def test_the_peak_and_failed_calls_have_their_sites(record):
    leaks = record("peak").leaks()
    (peak,) = leaks["peaks"]
    assert peak["bytes"] == 5 * MIB
    holders = {number: holder["bytes"] for number, holder in by_line(peak["holders"]).items()}
    assert holders == {line("before the peak"): MIB, line("at the peak"): 4 * MIB}
    (failed,) = leaks["failed_calls"]
    assert (failed["call"], failed["error"], failed["count"]) == (
        "clCreateBuffer",
        "CL_INVALID_BUFFER_SIZE",
        3,
    )
    assert failed["site"]["line"] == line("/* fails */")


def test_after_a_kill_nothing_is_called_a_leak(stackfall, record):
    recording = record("killed", status=137)
    leaks = recording.leaks()["leaks"]
    assert {leak["severity"] for leak in leaks} == {"held_at_death"}
    assert leaks[0]["site"]["line"] == line("held when killed")
    result = stackfall("leaks", "--fail", recording.path)
    assert result.returncode == 0 and "Held when it died: 1 cl_mem, 1 MiB" in result.stdout


def test_a_child_leaks_only_what_it_made(record):
    recording = record("forking")
    leaks = recording.leaks()
    parent, child = [process["pid"] for process in recording.json()["processes"]]
    assert [(leak["pid"], leak["bytes"]) for leak in leaks["leaks"]] == [(child, 333)]
    assert not leaks["misuse"] and not recording.leaks("--pid", parent)["leaks"]


def test_a_cut_journal_makes_verdicts_uncertain(stackfall, build):
    recording = stackfall.preload(build(LEAKS, LIBRARY), "growing")
    assert not recording.leaks()["uncertain"]
    (journal,) = recording.journals()
    os.truncate(journal, journal.stat().st_size // 3)
    assert recording.leaks()["uncertain"]
    assert "uncertain" in recording.read("leaks")


SMALL, LARGE, PART, RETAIN, RELEASE = range(1, 6)
SITES = {SMALL: "a small one", LARGE: "a large one", PART: "a part"}


def model(steps):
    """What is held, by line, and what only parts keep alive, as (count, bytes)."""
    made = {step[0]: step for step in steps if step[2] in SITES}
    references = Counter()
    for number, _, action, _ in steps:
        references[number] += -1 if action == RELEASE else 1
    held = [made[number] for number, count in references.items() if count]
    parents = {parent for _, parent, action, _ in held if action == PART}
    kept = [made[number] for number in parents if not references[number]]

    def totals(objects):
        groups = {action: [o[1] for o in objects if o[2] == action] for action in SITES}
        return {
            line_of("opencl_random.c", f"/* {SITES[action]} */"): (
                len(sizes),
                sum(sizes) * (action != PART),
            )
            for action, sizes in groups.items()
            if sizes
        }

    return totals(held), totals(kept)


@pytest.mark.slow
@pytest.mark.parametrize("seed, killed", [(1, False), (2, False), (3, True), (4, True), (5, True)])
def test_random_work_agrees_with_a_model(stackfall, build, seed, killed):
    program = [
        build("opencl_random.c", LIBRARY),
        "steps",
        str(seed),
        "500000" if killed else "20000",
    ]
    command = [stackfall.command, "record", "-o", "r.sfall", *program]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as launcher:
        pid = int(launcher.stdout.readline())
        if killed:
            time.sleep(0.02 * seed)
            os.kill(pid, signal.SIGKILL)
    assert launcher.returncode == (137 if killed else 0)
    leaks = stackfall.open("r.sfall").leaks()
    memory = [leak for leak in leaks["leaks"] if leak["kind"] == "cl_mem"]
    kept = [e for leak in memory for e in leak["keeps_alive"] if e["kind"] == "cl_mem"]
    found = tuple(
        {number: (e["count"], e["bytes"]) for number, e in by_line(entries).items()}
        for entries in (memory, kept)
    )
    steps = [step for step in struct.iter_unpack("4I", Path("steps").read_bytes()) if step[2]]
    done = [step for step in steps if step[3]]
    unfinished = [step for step in steps if not step[3]]
    choices = [itertools.combinations(unfinished, n) for n in range(len(unfinished) + 1)]
    assert len(done) > 1000 and not leaks["misuse"]
    assert any(found == model(done + list(some)) for some in itertools.chain(*choices))


@pytest.fixture
def leaks_left(stackfall, record):
    recording = record("kept_alive")

    def count(content):
        Path("rules").write_bytes(content if isinstance(content, bytes) else content.encode())
        return len(recording.leaks("--suppress", "rules")["leaks"])

    return count


def test_patterns_match_as_in_leaksanitizer(leaks_left):
    for pattern in [
        "kept_alive",
        "pt_al",
        "^kept",
        "alive$",
        "^k*t*e$",
        "*",
        "opencl_leaks.c",
        "^main$",
        f"opencl_leaks.c:{line('the leaked part')}$",
        "libc.so",
    ]:
        assert leaks_left(f"leak:{pattern}\n") == 0, pattern
    for pattern in ["^ept", "kept$", "alive*kept", "kept.alive", "libstackfall", "^$"]:
        assert leaks_left(f"leak:{pattern}\n") == 1, pattern
    assert leaks_left("misuse:kept_alive") == leaks_left("") == 1


def test_suppressions_are_read_as_people_save_them(leaks_left):
    text = "# Known, café\r\n\r\n \tLeak : kept_alive\u00a0  # see the notes\r\nleak:other"
    for encoding in ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]:
        assert leaks_left(text.encode(encoding)) == 0, encoding
    assert leaks_left(text.replace("\r\n", "\r")) == 0
    assert leaks_left("\ufeffleak:kept_alive") == 0


@pytest.mark.parametrize(
    "content, complaint",
    [
        (b"# fine\nkept_alive\n", "rules:2: 'kept_alive' is not of the form leak:PATTERN"),
        (b"race:x", "rules:1: 'race:x' is not of the form"),
        (b"leak:\n", "has no pattern"),
        (b"\x7fELF\2\1\1\0\0\0", "is not a text file"),
        (b"#" * (MIB + 1), "limit of 1 MiB"),
        (None, "cannot read rules: No such file"),
    ],
    ids=["bare", "type", "empty", "binary", "large", "missing"],
)
def test_bad_suppressions_are_refused_with_the_cause(stackfall, content, complaint):
    if content:
        Path("rules").write_bytes(content)
    result = stackfall("leaks", "--suppress", "rules", "any.sfall")
    assert result.returncode == 2 and complaint in unwrapped(result.stderr)


def test_suppressed_findings_do_not_fail(stackfall, record):
    recording = record("leak_and_over_release")
    Path("leak").write_text("leak:leak_and_over\nleak:nowhere\n")
    Path("misuse").write_text("misuse:leak_and_over\n")
    command = ["leaks", "--fail", recording.path, "--suppress", "leak"]
    assert stackfall(*command).returncode == 1
    result = stackfall(*command, "--suppress", "misuse")
    assert result.returncode == 0
    assert (
        "Suppressed: 2." in result.stdout and "matched nothing, such as: nowhere" in result.stdout
    )


def test_junit_has_a_case_for_what_is_outside_tests(record):
    for mode, failures in [("leak_and_over_release", 1), ("held_once", 0)]:
        root = ElementTree.fromstring(record(mode).read("export", "--format", "junit"))
        assert (root.get("tests"), root.get("failures")) == ("1", str(failures))
        assert [f.get("type") for f in root.iter("failure")] == ["leak"] * failures


def test_every_key_of_the_json_is_in_the_reference(stackfall, build, record):
    def keys(value):
        if isinstance(value, dict):
            yield from value
            value = list(value.values())
        for item in value if isinstance(value, list) else []:
            yield from keys(item)

    recordings = [record(mode) for mode in ("retained", "used_after_release", "growing", "peak")]
    limit = ["--gpu-memory-limit", "10M"]
    recordings.append(stackfall.record(build("opencl_work.c", LIBRARY), "limited", options=limit))
    recordings.append(stackfall.open(ROOT / "tests" / "fixtures" / "cuda_reset.sfall"))
    reference = (ROOT / "docs" / "reference.md").read_text()
    assert not {key for r in recordings for key in keys(r.leaks()) if f"`{key}`" not in reference}


GTEST = "opencl_gtest.cpp"


@pytest.mark.slow
def test_googletest_is_asked_for_the_running_test(stackfall, build):
    program = build(GTEST, "-lgtest", LIBRARY)
    recording = stackfall.record(program)
    leaks = [leak for leak in recording.leaks()["leaks"] if leak["severity"] == "leak"]
    assert {leak["bytes"]: (leak["test"], leak["case"], leak["class"]) for leak in leaks} == {
        100: (None, None, "Image_Filter"),
        200: ("Plain.Leaks", None, "Plain"),
        300: ("Image_Filter.leaks_on_a_worker", None, "Image_Filter"),
        400: ("WithSetUp.Empty", None, "WithSetUp"),
        500: ("Sizes/Sized.Leaks", "0: 500", "Sizes/Sized"),
        600: ("Sizes/Sized.Leaks", "1: 600", "Sizes/Sized"),
    }
    assert recording.result.stdout.count("OK ]") == execute([program]).stdout.count("OK ]") == 7


def test_googletest_that_cannot_be_asked_is_known_by_its_stack(stackfall, build):
    program = build(GTEST, "-lgtest", LIBRARY)
    execute(["objcopy", "-N", "_ZNK7testing8UnitTest17current_test_infoEv", program, "suite"])
    (leak,) = stackfall.record("./suite", "--gtest_filter=Plain.*").leaks()["leaks"]
    assert (leak["test"], leak["site"]["line"]) == ("Plain.Leaks", line_of(GTEST, "in the body"))


def test_a_recording_of_a_real_card_running_out_opens(stackfall):
    leaks = stackfall.open(ROOT / "tests" / "fixtures" / "opencl_exhausted.sfall").leaks()
    (failure,) = leaks["allocation_failures"]
    assert (failure["device"], failure["limit"]) == ("NVIDIA H200", None)
    assert failure["held_bytes"] == 15 * failure["wanted_bytes"] == 15 * 9381867520
    assert failure["holders"][0]["site"]["function"] == "exhaust"


def test_recordings_of_cuda_memory_from_a_real_card(stackfall):
    def leaks(mode):
        return stackfall.open(ROOT / "tests" / "fixtures" / f"cuda_{mode}.sfall").leaks()

    def sizes(entries):
        return [(entry["kind"], entry["bytes"]) for entry in entries]

    after_reset = leaks("reset")
    assert sizes(after_reset["leaks"]) == [("cuda_device", 2 * MIB), ("cuda_device", 4000)]
    freed = sizes(after_reset["resets"][0]["freed"])
    assert len(freed) == 6 and {("cuda_pinned", 3000), ("cuda_managed", 2000)} < set(freed)
    mistakes = leaks("mistakes")
    assert [e["kind"] for e in mistakes["misuse"]] == ["over-release"] + 2 * ["invalid-free"]
    assert sizes(mistakes["leaks"]) == [("cuda_device", 2000)]
    (failure,) = leaks("exhaust")["allocation_failures"]
    assert (failure["call"], failure["error"]) == ("cudaMalloc", "CUDA_ERROR_OUT_OF_MEMORY")
    assert failure["held_bytes"] == 15 * failure["wanted_bytes"]

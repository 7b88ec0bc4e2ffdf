"""Real programs, the rate, and where time is charged."""

import os
import random
from pathlib import Path

import pytest
from harness import children_cpu_seconds, succeed, unwrapped

PYTHON = "/usr/bin/python3"
FLAT_PYTHON = """
import json, re
for n in range(1500):
    re.findall(r"\\d+", json.dumps({str(i): [i, n] for i in range(400)}))
"""
DEEP_PYTHON = """
def dive(depth):
    return sum(map(dive, [depth - 1])) if depth else sum(i * i for i in range(12000000))
dive(150)
"""
QUERY = """
create table t as with recursive n(i) as (select 1 union all select i + 1 from n where i < 600000)
  select i, hex(randomblob(12)) as word from n;
create index words on t(word);
select count(distinct substr(word, 1, 5)) from t;
"""
REAL_PROGRAMS = {
    "python": [PYTHON, "-c", FLAT_PYTHON],
    "deep-python": [PYTHON, "-c", DEEP_PYTHON],
    "sqlite3": ["/usr/bin/sqlite3", ":memory:", QUERY],
    "xz": ["/usr/bin/xz", "-T3", "-1", "-k", "--block-size=1M", "input"],
    # Each process can end with a few ticks unsampled, so five of them need a longer run.
    "pipeline": ["sh", "-c", "od -An -tx2 input input | sort | uniq -c | gzip | sha256sum"],
}


@pytest.mark.slow
@pytest.mark.parametrize("name", REAL_PROGRAMS)
def test_real_programs_give_whole_stacks_and_the_kernels_time(stackfall, name):
    Path("input").write_bytes(random.Random(1).randbytes(6 << 20))
    before = children_cpu_seconds()
    recording = stackfall.preload(*REAL_PROGRAMS[name])
    kernel_seconds = children_cpu_seconds() - before

    assert recording.result.returncode == 0
    cpu = recording.json()["cpu"]
    sampled_seconds = cpu["seconds"] - cpu["unsampled_seconds"]
    print(name, cpu["complete"], "of", cpu["samples"], f"{sampled_seconds / kernel_seconds:.3f}")
    assert cpu["complete"] >= 0.999 * cpu["samples"] > 100
    assert sampled_seconds == pytest.approx(kernel_seconds, rel=0.05)
    stacks = recording.folded("--interpreter-frames")
    assert sum(stacks.values()) == pytest.approx(cpu["seconds"] * 999, abs=2)
    if name == "deep-python":
        assert len(max(stacks, key=stacks.get)) > 400


@pytest.mark.slow
@pytest.mark.parametrize(
    "who, megabytes, milliseconds",
    [
        ("self", 256, 15),
        ("self", 4, 0.2),
        ("unprivileged", 256, 15),
        ("unprivileged", 32, 2),
        ("container", 256, 15),
    ],
)
def test_system_time_is_charged_to_the_call_that_spent_it(
    stackfall, build, who, megabytes, milliseconds
):
    sandbox = [build("sandbox.c"), "deny"] if who == "container" else []
    program = [*sandbox, build("phases.c"), megabytes, milliseconds]
    recording = stackfall.record(*program, unprivileged=who != "self")
    reading, computing = map(float, recording.result.stdout.split())
    for function, seconds in (("read_phase", reading), ("arithmetic_phase", computing)):
        share = recording.seconds_under(function) / (reading + computing)
        print(who, megabytes, function, f"{share:.3f} {seconds / (reading + computing):.3f}")
        assert share == pytest.approx(seconds / (reading + computing), abs=0.05)


@pytest.mark.slow
@pytest.mark.usefixtures("perf_events")
def test_reads_that_keep_missing_the_tick_keep_their_time(stackfall, build):
    recording = stackfall.record(build("phases.c"), 16, -1)
    reading, computing = map(float, recording.result.stdout.split())
    error = (recording.seconds_under("read_phase") - reading) / (reading + computing)
    assert abs(error) < 0.05


@pytest.mark.slow
@pytest.mark.usefixtures("perf_events")
@pytest.mark.parametrize("hz, seconds", [(49, 4), (999, 1.5), (5000, 1.5)])
def test_the_rate_is_the_one_asked_for(stackfall, build, hz, seconds):
    """Samples may end three periods behind the CPU clock, so a slow rate needs a long run."""
    recording = stackfall.record(build("deep.c"), 1, seconds, options=["-F", hz])
    cpu = recording.json()["cpu"]
    assert cpu["seconds"] == pytest.approx(seconds, rel=0.05)
    assert cpu["hz"] == pytest.approx(cpu["samples"] / seconds, rel=0.05)
    assert cpu["hz"] == pytest.approx(hz, rel=0.1)
    assert f"at {cpu['hz']} Hz ({hz:,} asked) from the {cpu['source']}" in recording.text()


@pytest.mark.parametrize("verdict", ["deny", "kill"])
def test_a_container_without_perf_events_falls_back_to_timers(stackfall, build, verdict):
    launcher = [build("sandbox.c"), verdict, stackfall.command]
    result = succeed([*launcher, "run", build("deep.c"), 1, 0.5])
    assert "tick rate" in unwrapped(result.stderr)
    cpu = stackfall.open("deep.sfall").json()["cpu"]
    assert cpu["source"] == "CPU timer"
    assert cpu["seconds"] == pytest.approx(0.5, rel=0.05)


@pytest.mark.usefixtures("perf_events")
def test_a_filter_that_allows_perf_events_keeps_them(stackfall, build):
    launcher = [build("sandbox.c"), "other", stackfall.command]
    succeed([*launcher, "record", build("deep.c"), 1, 0.1])
    assert "slow-clock" not in stackfall.open("deep.sfall").notes()


def test_threads_shorter_than_a_tick_are_sampled_fairly(stackfall, build):
    recording = stackfall.record(build("family.c"), "short_threads")
    assert recording.seconds_under("brief") == pytest.approx(2.1, rel=0.2)
    assert recording.json()["processes"][0]["threads"] == 2001


def test_sampling_can_be_turned_off(stackfall, build):
    recording = stackfall.record(build("deep.c"), 1, 0.05, options=["--sampler", "off"])
    assert recording.json()["cpu"]["samples"] == 0
    assert "turned off" in recording.notes()["empty"]


@pytest.mark.usefixtures("perf_events")
def test_a_loop_that_misses_every_tick_is_sampled(stackfall, build):
    recording = stackfall.record(build("paced.c"), "between_ticks")
    assert recording.seconds_under("step") > 0.6 * float(recording.result.stdout)


@pytest.mark.slow
def test_time_that_hides_from_the_tick_does_not_make_other_code_the_hottest(stackfall, build):
    recording = stackfall.record(build("paced.c"), "compete", env={"STACKFALL_PERF": "0"})
    reading, computing = map(float, recording.result.stdout.split())
    hidden = recording.seconds_under("reads_its_clock") + recording.seconds_under("[unsampled]")
    assert reading > 2 * computing  # so a fair split has a clear winner
    assert 0.7 * computing < recording.seconds_under("computes") < hidden


def test_the_time_of_a_fork_is_the_forks(stackfall, build):
    recording = stackfall.record(build("paced.c"), "forks")
    assert recording.seconds_under("_Fork") > 0.3 and recording.seconds_under("syscall") == 0


@pytest.mark.skipif(os.geteuid() and not os.environ.get("CI"), reason="needs root")
def test_children_of_a_process_without_rights_are_recorded(stackfall, build):
    recording = stackfall.record(build("paced.c"), "forks_without_rights")
    report = recording.json()
    assert recording.seconds_under("worker") == pytest.approx(0.6, rel=0.15)
    assert not report["lost"] and [p["sealed"] for p in report["processes"]] == [True] * 3
    assert stackfall("record", "--force", "-o", recording.path, "true").returncode == 0

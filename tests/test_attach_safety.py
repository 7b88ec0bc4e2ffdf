"""Whatever becomes of the recorder, its target goes on as if nothing had happened."""

import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import SOAK, succeed, wait_until


def statuses(pid):
    """Of each thread of a process and its children."""
    found = []
    for task in Path(f"/proc/{pid}/task").glob("*"):
        try:
            lines = (task / "status").read_text().splitlines()
            found.append(
                {key: value.strip() for key, _, value in (s.partition(":") for s in lines)}
            )
            for child in (task / "children").read_text().split():
                found += statuses(child)
        except (FileNotFoundError, ProcessLookupError):
            continue
    return found


def recorder_for(stackfall, start, pid, *options):
    path = stackfall.fresh_name()
    command = [stackfall.command, "record", "-o", path, "-p", pid, *options]
    recorder = start(*command, stdin=None, stdout=None, stderr=subprocess.DEVNULL)
    wait_until(lambda: len(list(path.glob("*.journal"))) > 1 or recorder.poll() is not None)
    return recorder, stackfall.open(path)


@pytest.mark.slow
@pytest.mark.soak
@pytest.mark.parametrize(
    "sampler, mode, rounds", [("ptrace", [], 60), ("ptrace", ["exec"], 40), ("perf", [], 20)]
)
def test_attaching_and_leaving_changes_nothing(stackfall, start, build, sampler, mode, rounds):
    generator = random.Random(6)
    target = start(build("touchy.c"), *mode)
    samples = 0
    for number in range(rounds * (10 if SOAK else 1)):
        options = ["--sampler", sampler, "-F10000"]
        recorder, recording = recorder_for(stackfall, start, target.pid, *options)
        time.sleep(generator.uniform(0, 0.06))
        ending = generator.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGINT])
        recorder.send_signal(ending)
        assert recorder.wait(30) == (-ending if ending == signal.SIGKILL else 0)
        for status in statuses(target.pid):
            assert status["State"][0] not in "tT" and status["TracerPid"] == "0"
        samples += recording.json()["cpu"]["samples"] if number % 10 == 0 else 0
    assert target.communicate(timeout=30)[0] == "done\n" and target.returncode == 0
    assert samples > rounds / 2


def test_sleeping_threads_are_never_woken(stackfall, start, build):
    target = start(build("running.c"), "threads")

    def switches():
        return [s["voluntary_ctxt_switches"] for s in statuses(target.pid) if s["State"][0] == "S"]

    wait_until(lambda: len(switches()) == 2)
    time.sleep(0.1)
    before = switches()
    recording = stackfall.attach(target.pid, options=["--sampler=ptrace", "-d1"])
    assert {t["name"] for t in recording.json()["cpu"]["threads"]} == {"sorter", "formatter"}
    assert switches() == before


def test_job_control_works_on_the_target(stackfall, start, build):
    target = start(build("running.c"), "threads")
    recorder, recording = recorder_for(stackfall, start, target.pid, "--sampler=ptrace", "-F10000")
    for _ in range(50):
        time.sleep(0.005)
        target.send_signal(signal.SIGSTOP)
        assert os.WIFSTOPPED(os.waitpid(target.pid, os.WUNTRACED)[1])
        wait_until(lambda: {s["State"][0] for s in statuses(target.pid)} == {"T"}, 5)
        target.send_signal(signal.SIGCONT)
        assert os.WIFCONTINUED(os.waitpid(target.pid, os.WCONTINUED)[1])
    target.send_signal(signal.SIGSTOP)
    os.waitpid(target.pid, os.WUNTRACED)
    recorder.kill()
    recorder.wait()
    wait_until(lambda: {s["State"][0] for s in statuses(target.pid)} == {"T"}, 5)
    assert recording.json()["cpu"]["samples"] > 50


def test_ctrl_z_on_the_recorder_stops_nothing_else(stackfall, start, build):
    target = start(build("running.c"), "threads")
    path = stackfall.fresh_name()
    options = ["-o", path, "-p", target.pid, "--sampler=ptrace", "-F10000"]
    recorder = start(stackfall.command, "record", *options, preexec_fn=os.setpgrp)
    wait_until(lambda: len(list(path.glob("*.journal"))) > 1)
    for _ in range(50):
        time.sleep(0.005)
        recorder.send_signal(signal.SIGTSTP)
        assert os.WIFSTOPPED(os.waitpid(recorder.pid, os.WUNTRACED)[1])
        assert {s["TracerPid"] for s in statuses(target.pid)} == {"0"}
        recorder.send_signal(signal.SIGCONT)
    recorder.terminate()
    assert recorder.wait(30) == 0


def test_a_program_that_is_run_keeps_its_status_and_signals(stackfall, build):
    options = ["--sampler=ptrace", "-F10000"]
    shell = f"sleep 1 | exec {build('touchy.c', '-static')}; kill -TERM $$"
    recording = stackfall.record("sh", "-c", shell, options=options, status=128 + signal.SIGTERM)
    assert recording.result.stdout == "done\n"
    assert recording.json()["cpu"]["samples"] > 100


@pytest.mark.slow
@pytest.mark.soak
@pytest.mark.parametrize("linking", ["-static", "-pie"])
def test_transfers_stay_whole_where_only_ptrace_is_allowed(stackfall, build, linking):
    program = [build("transfers.c", linking), 300]
    sampler = [] if linking == "-static" else ["--sampler", "ptrace"]
    bare = succeed(program).stdout
    for turn in range(25 if SOAK else 1):
        record = [stackfall.command, "record", "-o", f"r{turn}.sfall", *sampler]
        assert succeed([build("sandbox.c"), "deny", *record, *program]).stdout == bare
    recording = stackfall.open("r0.sfall")
    cpu = recording.json()["cpu"]
    assert cpu["source"] == "ptrace sampler" and cpu["complete"] >= 0.98 * cpu["samples"]
    assert recording.seconds_under("try_sending") > 0.05


def test_a_stop_does_not_end_a_rings_wait(stackfall, build):
    program = [build("delicate.c", "-luring"), "waits_on_a_ring", 6000]
    recording = stackfall.record(*program, options=["--sampler", "ptrace"])
    assert recording.result.stdout == "early: 0 0 0\n"

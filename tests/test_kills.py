"""SIGKILL at any moment loses no event that the program had completed."""

import os
import random
import shutil
import signal
import struct
import time
from pathlib import Path

import pytest
from harness import ROOT, SOAK, wait_until

KILLS = 1000 if SOAK else 50
THREADS = 3
ROUNDS = 20000


def is_gone(group):
    """A dead process that nobody reaps stays in its group."""
    for path in Path("/proc").glob("[0-9]*/task/*/stat"):
        try:
            state, _, its_group = path.read_text().rpartition(")")[2].split()[:3]
        except OSError:
            continue
        if int(its_group) == group and state not in "ZX":
            return False
    return True


def recorded(recording):
    """The blocks and the marks."""
    sites = recording.leaks()["heap"] or {"sites": []}
    report = recording.json()
    assert not report["lost"] and "damaged" not in {note["kind"] for note in report["notes"]}
    blocks = sum(site["count"] for site in sites["sites"] if site["count"] == site["bytes"])
    return blocks, sum(row["calls"] for row in report["gpu"]["ranges"])


@pytest.mark.slow
@pytest.mark.soak
def test_every_completed_event_outlives_a_kill(stackfall, build, start):
    program = build("counted.c", f"-I{ROOT / 'include'}")
    recording, counters = stackfall.open("r.sfall"), Path("counters")

    def launch():
        shutil.rmtree(recording.path, ignore_errors=True)
        counters.write_bytes(bytes(16 * THREADS))
        command = [stackfall.command, "record", "--heap", "-o", recording.path]
        return start(*command, program, counters, ROUNDS, start_new_session=True)

    def counted():
        values = struct.unpack(f"{2 * THREADS}Q", counters.read_bytes())
        return sum(values[::2]), sum(values[1::2])

    def wait_for_rounds(launcher, rounds):
        while counted()[1] < rounds and launcher.poll() is None:
            time.sleep(0.0002)

    launcher = launch()
    wait_for_rounds(launcher, THREADS * ROUNDS)
    began = time.monotonic()
    launcher.wait()
    sealing_seconds = time.monotonic() - began

    generator, in_work, in_sealing = random.Random(1), 0, 0
    for kill in range(KILLS):
        launcher = launch()
        if kill % 3:
            wait_for_rounds(launcher, generator.randrange(1, THREADS * ROUNDS))
        else:
            wait_for_rounds(launcher, THREADS * ROUNDS)
            time.sleep(generator.uniform(0, sealing_seconds))
        if launcher.returncode is None:
            os.killpg(launcher.pid, signal.SIGKILL)
        was_killed = launcher.wait() == -signal.SIGKILL
        launcher.stdin.close(), launcher.stdout.close()
        wait_until(lambda: is_gone(launcher.pid))
        found = recorded(recording)
        # Each thread may have been between an event and its count.
        assert all(0 <= ours - own <= THREADS for ours, own in zip(found, counted())), kill
        in_work += counted()[1] < THREADS * ROUNDS
        in_sealing += was_killed and counted()[1] == THREADS * ROUNDS
        if kill % 5 == 0:
            recording.read("seal")
            assert recorded(recording) == found
    assert in_work >= KILLS / 5 and in_sealing >= KILLS / 10
    print(f"{in_work} kills while the program worked, and {in_sealing} after that")

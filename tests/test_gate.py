"""`leaks --fail` passes only a recording that could have shown a leak."""

import os
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import unwrapped, wait_until
from opencl_checks import LIBRARY


@pytest.fixture
def leaks(build):
    return build("opencl_leaks.c", LIBRARY)


def refusal(stackfall, recording):
    """Returns the reason, after checking that every form of the verdict has it."""
    result = stackfall("leaks", "--fail", recording.path)
    gap = recording.leaks()["gap"]
    assert result.returncode == 2 and gap in unwrapped(result.stderr)
    assert "No leaks" not in result.stdout
    root = ElementTree.fromstring(recording.read("export", "--format", "junit"))
    (error,) = root.iter("error")
    assert root.get("errors") == "1" and gap in error.get("message")
    return gap


def test_a_run_that_checked_nothing(stackfall):
    assert "nothing was checked" in refusal(stackfall, stackfall.record("true"))


def test_a_limit_that_came_before_the_leak(stackfall, leaks):
    script = f"{leaks} held_once; for i in $(seq 60); do /bin/true; done; {leaks} retained"
    recording = stackfall.record("sh", "-c", script, options=["--max-size", "160K"])
    assert recording.leaks()["objects"] and "--max-size" in refusal(stackfall, recording)


@pytest.mark.parametrize("start", ["env -i", "LD_PRELOAD="])
def test_a_child_that_was_not_recorded(stackfall, leaks, start):
    recording = stackfall.record("sh", "-c", f"{leaks} held_once; {start} {leaks} retained; :")
    assert f"({leaks}) was not recorded" in refusal(stackfall, recording)


@pytest.mark.parametrize(
    "start", ["os.environ.clear(); os.system(command)", "subprocess.Popen(command.split(), env={})"]
)
def test_a_lost_child_that_no_wait_tells_of(stackfall, leaks, start):
    script = f"import os, subprocess; command = '{leaks} retained'; {start}"
    recording = stackfall.record("sh", "-c", f'{leaks} held_once; /usr/bin/python3 -c "{script}"')
    assert "with a cleared environment" in refusal(stackfall, recording)


def test_a_child_that_is_killed_as_it_starts_hides_nothing(stackfall, leaks):
    script = "import subprocess; p = subprocess.Popen(['sleep', '5']); p.terminate(); p.wait()"
    recording = stackfall.record("sh", "-c", f'{leaks} held_once; /usr/bin/python3 -c "{script}"')
    assert stackfall("leaks", "--fail", recording.path).returncode == 0


def test_a_static_child_hides_no_gpu_leak(stackfall, build, leaks):
    shutil.copy(build("deep.c", "-static"), "helper")
    script = f"{leaks} held_once; $PWD/helper; ./helper; env ./helper; env -i /sbin/ldconfig -V; :"
    recording = stackfall.record("sh", "-c", script)
    assert stackfall("leaks", "--fail", recording.path).returncode == 0
    assert "<error" not in recording.read("export", "--format", "junit")


def test_a_finished_run_does_not_reach_what_its_daemon_starts_later(stackfall, build):
    work = build("opencl_work.c", LIBRARY)
    os.mkfifo("orders")
    daemon = f"(read order <orders; {work} limited >output 2>&1; echo >done) >/dev/null 2>&1 &"
    recording = stackfall.record("sh", "-c", daemon, options=["--gpu-memory-limit", "10M"])
    Path("orders").write_text("go\n")
    wait_until(Path("done").exists)
    bare = subprocess.run([work, "limited"], stdout=-1, stderr=subprocess.STDOUT, text=True)
    assert Path("output").read_text() == bare.stdout
    assert recording.leaks()["objects"] == 0

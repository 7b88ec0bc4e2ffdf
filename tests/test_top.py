"""Watching a recording as it grows."""

import re
import signal
import termios
from pathlib import Path

from harness import Terminal, data_of, succeed, wait_until


WORK = """
import threading
kept = []
def work():
    for i in range(400000):
        kept.append(bytes(600 + i % 300))
        del kept[:-50]
threads = [threading.Thread(target=work) for _ in range(3)]
[thread.start() for thread in threads]
"""


def record(stackfall, start, *command):
    recorder = start(stackfall.command, "record", "-o", "r.sfall", *command)
    wait_until(lambda: list(Path().glob("r.sfall/*.journal")))
    return recorder


def test_it_follows_a_program_from_its_start_to_its_end(stackfall, pipeline, start):
    recorder = record(stackfall, start, "sh", "-c", f"read go; exec {pipeline} 0.05 -1")
    try:
        top = Terminal(start, stackfall.command, "top", "--interval", 0.2, "r.sfall")
        top.shows("1 of 1 running")
        print(file=recorder.stdin, flush=True)
        top.shows(r"% +solve +pipeline.c:\d+")
        top.shows(r"[\d,]+ .* twice")
        held = int(top.shows(r"\+[\d.]+ MiB/s +(\d+) MiB +\1 +cl_mem +forget")[1])
        wait_until(lambda: int(top.shows(r"(\d+) +cl_mem +forget")[1]) > held)
        top.resize(20, 50)
        top.type("t")
        top.shows(r"^All [\s\S]*parse[\s\S]*^q quit")
    finally:
        recorder.terminate()
        recorder.wait()
    top.shows("ended after")
    leaks = stackfall.open("r.sfall").leaks()["leaks"]
    (count,) = [leak["count"] for leak in leaks if leak["site"]["function"] == "forget"]
    top.shows(f" {count} +cl_mem")
    top.type("q")
    assert top.process.wait(10) == 0 and termios.tcgetattr(top.slave)[3] & termios.ECHO


def test_it_waits_for_the_recorder_and_counts_an_idle_end(stackfall, start):
    start(stackfall.command, "record", "-o", "r.sfall", "sleep", 1.2)
    screens = succeed([stackfall.command, "top", "-n", 100, "--interval", 0.2, "r.sfall"]).stdout
    assert float(re.search(r"ended after ([\d.]+) s", screens)[1]) >= 1.2


def test_a_signal_gives_the_terminal_back(stackfall, samples, start):
    top = Terminal(start, stackfall.command, "top", samples("cpu").path)
    top.shows("q quit")
    assert not termios.tcgetattr(top.slave)[3] & termios.ECHO
    top.process.send_signal(signal.SIGTERM)
    assert top.process.wait(10) == 0 and termios.tcgetattr(top.slave)[3] & termios.ECHO


def test_ctrl_z_gives_the_terminal_back_until_fg(stackfall, samples, start):
    script = 'set -m; "$@"; echo "stopped $?"; read go; fg; echo "ended $?"'
    command = ["sh", "-c", script, "sh", stackfall.command, "top", samples("cpu").path]
    top = Terminal(start, *command)
    top.shows("q quit")
    top.type("\x1a")
    top.shows(f"stopped {128 + signal.SIGTSTP}")
    assert termios.tcgetattr(top.slave)[3] & termios.ECHO
    top.type("\n")
    wait_until(lambda: not termios.tcgetattr(top.slave)[3] & termios.ECHO)
    top.type("q")
    top.shows("ended 0")


def test_steps_add_up_to_what_one_pass_gives(stackfall, start):
    recorder = record(stackfall, start, "--heap", "/usr/bin/python3", "-c", WORK)
    command = [stackfall.command, "top", "--total", "r.sfall"]
    steps = succeed([*command, "-n", 1000, "--interval", "50ms"]).stdout
    assert recorder.wait() == 0 and steps.count("running after") > 3
    last, whole = steps.split("ended after")[1], succeed(command).stdout
    for pattern in (r"^ +([\d.]+% +[\d.]+ \w+) ", "Memory: .*"):
        assert re.findall(pattern, last, re.M) == re.findall(pattern, whole, re.M) != []


def test_both_passes_of_an_export_see_the_same(stackfall, pipeline, start):
    recorder = record(stackfall, start, pipeline, 0.001, -1)
    try:
        recording = stackfall.open("r.sfall")
        wait_until(lambda: len(recording.json()["gpu"]["activities"]) > 0)
        for _ in range(3):
            data = data_of(recording.export("html"))
            gpu = data["weights"][1]
            assert sum(gpu["marks"][1::4]) == sum(gpu["loads"][1::2]) > 0
    finally:
        recorder.terminate()
        recorder.wait()

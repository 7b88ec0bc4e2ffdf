"""A signal reaches the program once, however it is sent."""

import os
import signal
import time
from pathlib import Path

import pytest
from harness import SOAK, Terminal, succeed, wait_until

pytestmark = pytest.mark.soak

# Longer than the launcher takes to make up its mind.
SETTLING_SECONDS = 0.15
ROUNDS = 25 if SOAK else 3


def children_of(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


class Job:
    """The launcher, with signalled.c, in a session of their own."""

    def __init__(self, start, *command):
        self.launcher = start(*command, start_new_session=True)
        self.program = int(self.launcher.stdout.readline().split()[1])

    def received(self):
        time.sleep(SETTLING_SECONDS)
        os.kill(self.program, signal.SIGPWR)
        lines = self.launcher.stdout.read().split()
        assert self.launcher.wait() == 0
        return [tuple(map(int, line.split(":"))) for line in lines[:-1]]


@pytest.fixture(params=["auto", "ptrace"])
def record(request, stackfall, build):
    return [stackfall.command, "record", "--sampler", request.param, build("signalled.c")]


def to_group(job, number):
    os.killpg(job.launcher.pid, number)


def to_launcher(job, number):
    os.kill(job.launcher.pid, number)


def to_each_process(job, number):
    """As systemd stops a service, and as CI runners end a process tree."""
    for pid in [job.launcher.pid, *children_of(job.launcher.pid)]:
        os.kill(pid, number)


@pytest.mark.parametrize("send", [to_group, to_launcher, to_each_process])
def test_a_signal_arrives_once(start, record, send):
    job = Job(start, *record)
    numbers = [signal.SIGTERM, signal.SIGALRM, signal.SIGRTMIN + 1] * (ROUNDS // 3)
    for number in numbers:
        send(job, number)
        time.sleep(SETTLING_SECONDS)
    assert job.received() == [(number, 0) for number in numbers]


def test_a_signal_to_the_launcher_arrives_after_one_to_the_group(start, record):
    job = Job(start, *record)
    to_group(job, signal.SIGTERM)
    time.sleep(SETTLING_SECONDS)
    to_launcher(job, signal.SIGTERM)
    assert job.received() == [(signal.SIGTERM, 0)] * 2


def test_timeout_is_not_echoed(start, record):
    """A real-time signal, since two of those never merge into one."""
    job = Job(start, "timeout", "-s", "RTMIN", 60, *record)
    os.kill(job.launcher.pid, signal.SIGALRM)
    time.sleep(SETTLING_SECONDS)
    os.kill(job.program, signal.SIGPWR)
    assert job.launcher.stdout.read().split()[:-1] == [f"{signal.SIGRTMIN}:0"]


def test_a_program_that_left_the_group_still_gets_the_groups_signal(start, record):
    job = Job(start, *record, "leaves")
    to_group(job, signal.SIGTERM)
    assert job.received() == [(signal.SIGTERM, 0)]


def test_a_program_that_left_the_group_gets_a_services_signal_once(start, record):
    job = Job(start, *record, "leaves")
    wait_until(lambda: os.getpgid(children_of(job.launcher.pid)[-1]) != job.launcher.pid)
    time.sleep(4 * SETTLING_SECONDS)
    to_each_process(job, signal.SIGRTMIN)
    time.sleep(SETTLING_SECONDS)
    to_group(job, signal.SIGTERM)
    assert job.received() == [(signal.SIGRTMIN, 0), (signal.SIGTERM, 0)]


@pytest.mark.parametrize("send", [to_group, to_launcher])
def test_a_handled_signal_neither_stops_nor_kills_the_launcher(start, record, send):
    job = Job(start, *record, "handles")
    numbers = [signal.SIGCONT, signal.SIGTRAP, signal.SIGTSTP]
    for number in numbers:
        send(job, number)
        time.sleep(SETTLING_SECONDS)
    assert job.received() == [(number, 0) for number in numbers]


def test_a_signal_to_the_programs_parent_reaches_it(stackfall):
    record = f"{stackfall.command} record sh -c 'kill -USR1 $PPID; sleep 0.3; echo done'"
    result = succeed(["sh", "-c", f"trap 'echo ready' USR1; {record}"])
    assert result.stdout == "done\nready\n"


def test_closing_the_output_ends_it_for_the_reader(start, stackfall):
    launcher = start(stackfall.command, "record", "sh", "-c", "echo asks; exec >&-; read answer")
    assert launcher.stdout.read() == "asks\n"
    print("yes", file=launcher.stdin, flush=True)
    assert launcher.wait() == 0


def test_a_queued_signal_keeps_its_value(start, record):
    job = Job(start, *record)
    succeed(["/bin/kill", "-s", "USR1", "-q", 42, job.launcher.pid])
    assert job.received() == [(signal.SIGUSR1, 42)]


def test_the_witness_is_matched_by_the_programs_name_and_ends_with_the_launcher(start, record):
    job = Job(start, *record)
    wait_until(lambda: len(children_of(job.launcher.pid)) == 2)
    witness = Path(f"/proc/{children_of(job.launcher.pid)[1]}/cmdline")
    wait_until(lambda: witness.read_text().split() == ["signal-witness", f"\0{record[-1]}\0"])
    job.launcher.kill()
    os.kill(job.program, signal.SIGPWR)
    wait_until(lambda: not witness.exists() or not witness.read_text())


def test_job_control_stops_and_continues_the_job(start, record):
    terminal = Terminal(start, "bash", "--norc", "-i", env={"PS1": "$ "})
    terminal.type(" ".join(map(str, record)) + "\n")
    program = int(terminal.shows(r"ready (\d+)")[1])
    terminal.type("\x1a")
    terminal.shows("Stopped")
    terminal.type("fg\n")
    wait_until(lambda: Path(f"/proc/{program}/stat").read_text().split()[2] == "S")
    terminal.type("\x03")
    time.sleep(SETTLING_SECONDS)
    os.kill(program, signal.SIGPWR)
    terminal.shows(rf"^(\^C)?{signal.SIGINT:d}:0\n{signal.SIGPWR:d}:0$")
    assert "\n".join(terminal.screen.display).count(f"{signal.SIGINT:d}:0") == 1

"""A program that puts itself under a seccomp filter runs as it would, and is still sampled."""

import os
import re
from pathlib import Path

import pytest
from harness import SOAK, execute, outcome, succeed

pytestmark = pytest.mark.soak

ROUNDS = 25 if SOAK else 1
MODES = "kills refuses traps strict confines_all_threads confines_children".split()


@pytest.fixture
def sandboxed(build):
    return build("sandboxed.c", "-lseccomp")


@pytest.mark.slow
@pytest.mark.usefixtures("perf_events")
@pytest.mark.parametrize("options", [[], ["--heap"]], ids=["default", "heap"])
@pytest.mark.parametrize("mode", MODES)
def test_a_sandbox_is_sampled_from_outside(stackfall, sandboxed, mode, options):
    bare = outcome(succeed([sandboxed, mode]))
    for _ in range(ROUNDS):
        recording = stackfall.record(sandboxed, mode, options=options, unprivileged=True)
        assert outcome(recording.result) == bare
    assert re.search("seccomp.*sampled from outside", recording.notes()["sandbox"])
    caller = "confines_children" if mode == "confines_children" else "confined"
    assert recording.seconds_under(caller) > 0.07
    functions = [f["function"] for f in recording.json()["cpu"]["functions"]]
    assert functions.count("__libc_start_main") == 1


@pytest.mark.slow
@pytest.mark.parametrize("mode", [*MODES, "confines_a_bare_clone"])
def test_a_sandbox_is_unharmed_without_a_launcher(stackfall, sandboxed, mode):
    recording = stackfall.preload(sandboxed, mode)
    assert outcome(recording.result) == outcome(succeed([sandboxed, mode]))
    if mode in MODES:
        assert "Nothing later is recorded" in recording.notes()["sandbox"]


def test_the_report_says_why_a_sandbox_was_not_sampled(stackfall, build, sandboxed):
    command = [build("sandbox.c"), "deny", stackfall.command, "record", "-o", "r.sfall"]
    assert succeed([*command, sandboxed, "kills"]).stdout == "done\n"
    assert "cannot sample with perf events" in stackfall.open("r.sfall").notes()["sandbox"]


def test_a_filter_that_allows_the_agent_changes_nothing(stackfall, sandboxed):
    recording = stackfall.record(sandboxed, "forbids", "acct")
    assert "sandbox" not in recording.notes()
    assert "faults" in recording.text()


def test_a_death_by_seccomp_is_called_that(stackfall, sandboxed):
    recording = stackfall.record(sandboxed, "breaks_its_own_rule", status=159)
    assert "a seccomp filter kills outright" in " ".join(recording.text().split())


def calls_of(command, env=None):
    variables = [f"-E{name}={value}" for name, value in (env or {}).items()]
    succeed(["strace", "-f", "-qq", "-o", "calls", *variables, *command])
    return set(re.findall(r"^\d+ +(\w+)\(", Path("calls").read_text(), re.M))


@pytest.mark.slow
def test_a_filter_may_forbid_any_call_that_the_agent_makes(stackfall, sandboxed):
    command = [sandboxed, "forbids", "acct"]
    hooks = stackfall.agent.with_name("libstackfall-heap.so")
    env = {"LD_PRELOAD": f"{stackfall.agent}:{hooks}", "STACKFALL_HEAP": "1"}
    added = calls_of(command, {**env, "STACKFALL_OUTPUT": "traced"}) - calls_of(command)
    assert len(added) > 20
    # strace does not see the helper thread.
    for call in sorted(added | {"close_range", "perf_event_open", "fallocate"}):
        recording = stackfall.preload(sandboxed, "forbids", call, env=env)
        assert outcome(recording.result) == outcome(succeed([sandboxed, "forbids", call])), call


def test_sshd_completes_its_key_exchange(stackfall, workspace):
    """Its child does that under a filter that kills. Nobody logs in."""
    account = {"unprivileged": True, "env": {"HOME": str(workspace)}}
    succeed(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key"], **account)
    server = f"/usr/sbin/sshd -i -f /dev/null -h {workspace}/key"
    for turn in range(25 if SOAK else 2):
        proxy = f"{stackfall.command} record -o r{turn}.sfall {server}"
        options = [f"ProxyCommand={proxy}", "BatchMode=yes", "StrictHostKeyChecking=no"]
        options += [f"UserKnownHostsFile={os.devnull}", "IdentityAgent=none"]
        client = ["ssh", "-F", "none", *[f"-o{option}" for option in options], "pipe", "true"]
        assert "Permission denied" in execute(client, **account).stderr
    assert "seccomp" in stackfall.open("r0.sfall").notes()["sandbox"]

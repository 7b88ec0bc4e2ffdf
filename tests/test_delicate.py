"""What a program counts on holds under the agent too: stacks, descriptors, waits and limits."""

import resource

import pytest
from harness import SOAK, execute, outcome, succeed

pytestmark = pytest.mark.soak

KB = 1 << 10
MB = 1 << 20
STACK_MODES = """frees_its_stack has_a_large_handler nests_handlers takes_signals_together
    jumps_down_from_its_stack switches_out_of_a_handler keeps_its_registers
    frees_a_raw_stack interrupts_a_delivery keeps_its_masks""".split()


def limited(**limits):
    def apply():
        for name, value in limits.items():
            resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (value, value))

    return {"preexec_fn": apply}


@pytest.fixture
def delicate(build):
    return build("delicate.c", "-luring")


@pytest.fixture
def same_as_bare(stackfall):
    """Returns what both print, and the recording."""

    def compare(*command, options=(), **process_options):
        bare = succeed(command, **process_options)
        for _ in range(25 if SOAK else 1):
            recording = stackfall.record(*command, options=options, **process_options)
            assert outcome(recording.result) == outcome(bare)
        return bare.stdout, recording

    return compare


@pytest.mark.slow
@pytest.mark.parametrize("mode", STACK_MODES)
def test_a_handler_runs_on_the_stack_that_it_would_have_had(same_as_bare, build, mode):
    _, recording = same_as_bare(build("signal_stacks.c", "-D_FORTIFY_SOURCE=2"), mode)
    assert recording.seconds_under("busy") > 0.07


@pytest.mark.slow
@pytest.mark.parametrize("arch", ["mipsel", "mips64el", "aarch64"])
def test_handlers_keep_their_stacks_on_a_board(stackfall, board_for, workspace, arch):
    board = board_for(arch)
    program = board.compile("signal_stacks.c", workspace / "stacks")
    # qemu has no SS_AUTODISARM, and is too slow for signals at 16 kHz.
    for mode in set(STACK_MODES) - {"switches_out_of_a_handler", "interrupts_a_delivery"}:
        bare = succeed([*board.qemu(), program, mode])
        assert stackfall.emulate(board, program, mode).result.stdout == bare.stdout, mode


@pytest.mark.slow
@pytest.mark.parametrize("options", [["-F", 20000], ["--heap"]], ids=["fast", "heap"])
@pytest.mark.usefixtures("perf_events")
def test_the_lowest_free_descriptor_is_the_programs(same_as_bare, delicate, options):
    rounds = 1_000_000 if SOAK else 400_000
    output, recording = same_as_bare(delicate, "reopens_its_input", rounds, options=options)
    assert output == "0 wrong\n" and recording.json()["lost"] == 0
    assert "slow-clock" not in recording.notes()


def test_a_sample_does_not_end_a_rings_wait(same_as_bare, delicate):
    output, _ = same_as_bare(delicate, "waits_on_a_ring", 6000)
    assert output == "early: 0 0 0\n"


def test_the_programs_own_signal_still_ends_a_wait(same_as_bare, delicate):
    output, _ = same_as_bare(delicate, "is_woken_by_its_timer", 3000)
    assert output == "6000 woken\n"


def test_a_program_may_forbid_the_time_stamp_counter(same_as_bare, delicate):
    _, recording = same_as_bare(delicate, "forbids_the_counter", options=["--heap"])
    assert recording.seconds_under("busy") > 0.05


def test_a_child_may_return_from_the_handler_that_forked_it(same_as_bare, delicate):
    output, recording = same_as_bare(delicate, "forks_in_a_handler", 200, options=["--heap"])
    assert output == "0 children failed\n"
    assert len(recording.json()["processes"]) > 200 and "damaged" not in recording.notes()


@pytest.mark.parametrize("has_handler", [0, 1])
@pytest.mark.usefixtures("perf_events")
def test_a_full_signal_queue_brings_no_sigio(same_as_bare, delicate, has_handler):
    """As another user, since the queue is the user's."""
    command = [delicate, "fills_the_signal_queue", has_handler]
    output, recording = same_as_bare(*command, user=54321, **limited(SIGPENDING=4096))
    assert output == "0 times SIGIO\n" and "was full" in recording.notes()["slow-clock"]


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("locks_after_its_threads", "0\nlocked: 1, allocated: 1\n"),
        ("locks_before_its_threads", "0\nlocked: 1, allocated: 1\n"),
        ("locks_too_much", "-1 12\nlocked: 0, allocated: 1\n"),
    ],
)
@pytest.mark.parametrize("options", [[], ["--heap"]], ids=["default", "heap"])
def test_only_the_programs_memory_is_locked(same_as_bare, delicate, mode, expected, options):
    restricted = {"unprivileged": True, **limited(MEMLOCK=8 * MB)}
    output, recording = same_as_bare(delicate, mode, options=options, **restricted)
    threads = recording.json()["cpu"]["threads"]
    assert output == expected and len(threads) >= (8 if "threads" in mode else 1)


def test_the_agent_takes_little_of_a_limit_on_address_space(stackfall, delicate):
    command = [delicate, "fills_its_address_space", 54]
    recording = stackfall.preload(*command, **limited(AS=64 * MB))
    assert recording.result.stdout == "allocated: 1\n" and recording.seconds_under("busy") > 0


@pytest.mark.parametrize("size", [0, 4096])
def test_a_fault_in_the_journal_ends_only_the_recording(stackfall, delicate, size):
    result = stackfall.record(delicate, "cuts_its_journal", size, options=["-F", 20000]).result
    assert result.stdout == "done\n"


def test_an_old_kernels_timer_counts_user_time_alone(stackfall, delicate):
    """Its signal would cut the reads short. This kernel only claims to be that old."""
    recording = stackfall.record("setarch", "--uname-2.6", delicate, "reads_much_at_once")
    assert recording.result.stdout == "0 cut\n" and recording.seconds_under("busy") > 0.03
    assert "time in the kernel" in recording.notes()["unsampled"]


def test_the_agent_starts_on_the_smallest_stack(stackfall):
    """The kernel's randomness and the environment take some of it, so it is tried to the page."""
    command = ["setarch", "-R", "sh", "-c"]
    script = "ulimit -s {}; exec true"
    variables = {"LD_PRELOAD": "libm.so.6", "STACKFALL_OUTPUT": "r1.sfall"}
    least = next(
        size
        for size in range(8, 64, 4)
        if execute([*command, script.format(size)], env=variables).returncode == 0
    )
    assert stackfall.preload(*command, script.format(least + 4)).result.returncode == 0

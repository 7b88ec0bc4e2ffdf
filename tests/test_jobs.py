"""Many ranks in one recording: under Open MPI, and with the other launchers' variables."""

import os
import re
import shutil
from pathlib import Path

import pytest
from harness import ROOT, execute, succeed, unwrapped

MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", 4]
LOOPBACK = [
    "--mca",
    "btl",
    "self,tcp",
    "--mca",
    "btl_tcp_if_include",
    "lo",
    "--mca",
    "oob_tcp_if_include",
    "lo",
]
VARIABLES = {
    "slurm": {
        "SLURM_PROCID": "{}",
        "SLURM_STEP_NUM_TASKS": "8",
        "SLURM_JOB_ID": "7",
        "SLURM_STEP_ID": "0",
    },
    "torchrun": {
        "RANK": "{}",
        "WORLD_SIZE": "8",
        "TORCHELASTIC_RUN_ID": "none",
        "MASTER_PORT": "29500",
    },
    "mpich": {"PMI_RANK": "{}", "PMI_SIZE": "8"},
}


@pytest.fixture
def mpi(stackfall, build):
    def run(*arguments, verb="record"):
        program = build("ranks.c", cc="mpicc")
        result = execute(
            [
                *MPIRUN,
                *LOOPBACK,
                stackfall.command,
                verb,
                "-o",
                "job.sfall",
                "--",
                program,
                *arguments,
            ]
        )
        recording = stackfall.open("job.sfall")
        recording.result = result
        return recording

    return run


def test_ranks_are_merged_and_their_imbalance_is_shown(stackfall, mpi):
    recording = mpi(verb="run")
    assert recording.result.returncode == 0
    assert (
        recording.result.stderr.count("Hot functions") == 1
        and "rank 0 of 4" in recording.result.stderr
    )
    report = recording.json()
    job = report["job"]
    assert sorted(p["rank"] for p in report["processes"] if p["sealed"]) == [0, 1, 2, 3]
    assert (job["size"], job["died_first"], job["cpu_work"]["rank"]) == (4, None, 2)
    assert (job["functions"][0]["function"], job["functions"][0]["rank"]) == ("relax", 2)
    assert job["cpu_work"]["most_seconds"] > 1.5 * job["cpu_work"]["mean_seconds"]
    assert all(rank["waiting_seconds"] > 0 for rank in job["ranks"])
    assert "Imbalance: rank 2" in recording.text()
    assert recording.seconds_under("relax", "--rank", 2) == pytest.approx(0.3, rel=0.2)
    assert "no rank 9" in stackfall("report", "--rank", 9, "job.sfall").stderr
    reference = (ROOT / "docs" / "reference.md").read_text()
    keys = set(re.findall(r'"(\w+)": ', recording.read("report", "--json")))
    assert not {key for key in keys if f"`{key}`" not in reference}

    again = mpi().result
    assert again.returncode and "job.sfall already exists" in again.stderr
    assert recording.json() == report and os.listdir() == ["job.sfall"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "how, words",
    [
        ("kill", "Rank 1 died first"),
        ("crash", "ranks.c:"),
        ("leave", "Rank 1 left first"),
        ("vanish", "Rank 1 seems to have died first"),
    ],
)
def test_with_one_rank_dead_the_report_has_all_four(mpi, how, words):
    recording = mpi(how, 1)
    job = recording.json()["job"]
    assert [rank["rank"] for rank in job["ranks"]] == [0, 1, 2, 3] and job["died_first"] == 1
    assert all(rank["cpu_seconds"] > 0.08 for rank in job["ranks"])
    assert words in unwrapped(recording.text()).split("Hottest")[0]
    assert "first of those selected" in recording.read("report", "--rank", "0,2")


def test_one_recorder_around_the_launcher_knows_the_ranks(stackfall):
    recording = stackfall.record(*MPIRUN, *LOOPBACK, "sh", "-c", "sleep 0.01; true")
    assert [rank["rank"] for rank in recording.json()["job"]["ranks"]] == [0, 1, 2, 3]


def launch(stackfall, start, variables, *options, ranks=range(8), program="true"):
    """Starts the ranks at once, and returns their statuses."""
    ranks = [
        start(
            stackfall.command,
            "record",
            *options,
            program,
            env={**os.environ, **{name: value.format(rank) for name, value in variables.items()}},
        )
        for rank in ranks
    ]
    return {rank.wait() for rank in ranks}


@pytest.mark.parametrize("launcher", VARIABLES)
def test_a_job_joins_and_the_next_does_not(stackfall, start, launcher):
    first = VARIABLES[launcher]
    second = {**first, "SLURM_STEP_ID": "1"} if launcher == "slurm" else first

    def pids(path):
        processes = stackfall.open(path).json()["processes"]
        assert sorted(process["rank"] for process in processes) == list(range(8))
        return {process["pid"] for process in processes}

    assert launch(stackfall, start, first, "-o", "true.sfall/") == {0}
    earlier = pids("true.sfall")
    assert launch(stackfall, start, second, "-o", "true.sfall") == {125}
    assert launch(stackfall, start, second) == {0}
    assert pids("true.sfall.old") == earlier and not pids("true.sfall") & earlier
    assert launch(stackfall, start, first, "--force", "-o", "true.sfall") == {0}
    assert pids("true.sfall") and sorted(os.listdir()) == ["true.sfall", "true.sfall.old"]


def test_a_batch_script_is_no_rank_and_missing_ranks_are_named(stackfall, start):
    script = {"SLURM_PROCID": "0", "SLURM_NTASKS": "8", "SLURM_JOB_ID": "7"}
    assert stackfall.record("true", env=script).json()["job"] is None
    launch(stackfall, start, VARIABLES["slurm"], ranks=[0, 1, 2, 4, 5, 7])
    assert "Not recorded: ranks 3, 6." in stackfall.open("true.sfall").text()


def test_a_named_job_survives_a_member_that_cannot_start(stackfall):
    shutil.copy("/bin/true", "broken")
    Path("broken").write_bytes(Path("broken").read_bytes().replace(b"ld-linux", b"no-linux"))
    for program, status in ("true", 0), ("./broken", 127), ("false", 1):
        assert stackfall("record", "--job", "night", "-o", "r.sfall", program).returncode == status
    assert [p["exit"] for p in stackfall.open("r.sfall").json()["processes"]] == [0, 1]
    assert stackfall("record", "--job", "day", "-o", "r.sfall", "true").returncode == 125


@pytest.mark.usefixtures("namespaces")
def test_hosts_with_the_same_process_ids_stay_apart(stackfall):
    for rank, host in enumerate(["north", "south"]):
        env = {name: value.format(rank) for name, value in VARIABLES["slurm"].items()}
        script = (
            f"hostname {host} && exec {stackfall.command} record -o r.sfall sh -c 'exit {rank}'"
        )
        succeed(["sh", "-c", f'unshare -rupf --mount-proc sh -c "{script}"; true'], env=env)
    report = stackfall.open("r.sfall").json()
    assert [(p["host"], p["exit"]) for p in report["processes"]] == [("north", 0), ("south", 1)]
    assert len({p["pid"] for p in report["processes"]}) == 1 and report["job"]["died_first"] == 1


@pytest.mark.parametrize("options", [[], ["--force"]])
@pytest.mark.parametrize("size", [1, 2])
def test_restarted_workers_keep_the_crash_before_them(stackfall, build, options, size):
    def worker(restarts, rank, *command):
        env = {"RANK": str(rank), "WORLD_SIZE": str(size), "MASTER_PORT": str(4000 + restarts)}
        env |= {"TORCHELASTIC_RUN_ID": "mine", "TORCHELASTIC_RESTART_COUNT": str(restarts)}
        return stackfall("record", "-o", "job.sfall", *options, *command, env=env).returncode

    assert worker(0, 0, build("endings.c"), "segfault") == 139
    assert size == 1 or worker(0, 1, "true") == 0
    assert [worker(1, rank, "true") for rank in range(size)] == [0] * size
    report = stackfall.open("job.sfall").json()
    assert [process["signal"] for process in report["processes"]] == [11] + [None] * (2 * size - 1)

"""Recordings that tests/gpu made on a real card, read without one."""

import re

import pytest
import pytorch_checks
from cuda_checks import CHECKS, STEP, by_name, check_vector_add_migrations
from harness import ROOT

FIXTURES = ROOT / "tests" / "fixtures"


@pytest.mark.parametrize("mode", CHECKS)
def test_known_work(stackfall, mode):
    recording = stackfall.open(FIXTURES / f"work_{mode}.sfall")
    CHECKS[mode](recording, recording.json()["gpu"])


@pytest.mark.parametrize("ending", ["exit", "crash"])
def test_the_vector_add_has_its_migration_table(stackfall, ending):
    recording = stackfall.open(FIXTURES / f"migrations_{ending}.sfall")
    check_vector_add_migrations(recording.json()["gpu"])
    assert re.search(r"8 MiB +8 MiB .* vector_add.cu:\d+", recording.text())


def test_a_training_loop_has_its_kernels_within_its_steps(stackfall):
    gpu = stackfall.open(FIXTURES / "training.sfall").json()["gpu"]
    assert sum(row["timed"] for row in gpu["activities"] if row["shapes"]) == 2760
    assert by_name(gpu["ranges"])["step"]["calls"] == 20
    assert "launch-bound" in [finding["kind"] for finding in gpu["findings"]]


def test_a_period_has_the_work_that_was_launched_in_it(stackfall):
    recording = stackfall.open(FIXTURES / "work_illegal.sfall")
    guilty = recording.json()["gpu"]["unfinished"][1]["start"]
    before, after = (
        by_name(recording.json(option, f"{guilty - 1e-9:.9f}")["gpu"]["activities"])[STEP]
        for option in ("--to", "--from")
    )
    assert [(row["calls"], row["timed"]) for row in (before, after)] == [(700, 700), (301, 0)]


def test_the_reference_has_every_key(stackfall):
    reference = (ROOT / "docs" / "reference.md").read_text()
    for mode in ("shapes", "thrash", "illegal", "hang"):
        text = stackfall.open(FIXTURES / f"work_{mode}.sfall").read("report", "--json")
        assert {
            key for key in re.findall(r'"(\w+)": ', text) if f"`{key}`" not in reference
        } == set()


def test_pytorchs_gpu_time_runs_from_the_scripts_lines_to_kernels(stackfall):
    recording = stackfall.open(FIXTURES / "layers.sfall")
    pytorch_checks.check_flame_graph(recording)
    pytorch_checks.check_pool(recording)

"""The parts of src/ depend on each other in one direction only."""

import os
from pathlib import Path

import layers


def test_no_part_links_against_one_above_it():
    assert list(layers.wrong_links(Path(os.environ["STACKFALL_BUILD"]))) == []


def test_the_agent_may_not_use_a_probe_nor_one_probe_another():
    probe = Path("record/probes/heap/recorder.c")
    assert layers.may_use(probe, Path("record/agent/thread.c"))
    assert not layers.may_use(Path("record/agent/thread.c"), probe)
    assert not layers.may_use(Path("record/probes/java/watch.c"), probe)

import pytest
import torch

history = []
model = torch.nn.Linear(64, 64)


@pytest.fixture(scope="session")
def shared():
    return torch.ones(1000)


def test_tidy(shared):
    assert (shared * 2).sum() == 2000


def test_leaves_garbage():
    cycle = [torch.ones(3000)]
    cycle.append(cycle)


@pytest.mark.parametrize("size", [500, 700])
def test_keeps(size):
    history.append(torch.zeros(size))  # kept

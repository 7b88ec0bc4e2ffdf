"""A compiled function that a new constant makes recompile, twice. Prints how long each took."""

import time

import torch

device = "cuda" if torch.cuda.is_available() else "cpu"
weights = torch.randn(256, 256, device=device, requires_grad=True)


@torch.compile(backend="inductor" if device == "cuda" else "aot_eager", dynamic=False)
def score(rows):
    return (rows @ weights).sin().sum()


def train(size):
    start = time.perf_counter()
    score(torch.ones(size, 256, device=device)).backward()  # the call
    return time.perf_counter() - start


print(*[train(size) for size in (64, 128, 256)])
for _ in range(50):
    train(256)

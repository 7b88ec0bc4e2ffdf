"""A loop whose host waits for the GPU at each step, and only then prepares the next batch."""

import time

import torch

model = torch.nn.Sequential(*[torch.nn.Linear(4096, 4096) for _ in range(4)]).cuda()
optimiser = torch.optim.SGD(model.parameters(), lr=1e-4)
batch = torch.randn(2048, 4096, device="cuda")


def prepare():
    end = time.perf_counter() + 0.005
    while time.perf_counter() < end:
        pass


total = 0.0
for step in range(30):
    prepare()
    optimiser.zero_grad()
    with torch.cuda.nvtx.range("forward"):
        loss = model(batch).square().mean()  # the model
    with torch.cuda.nvtx.range("backward"):
        loss.backward()
    optimiser.step()
    total += loss.item()  # the stall

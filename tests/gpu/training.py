"""Trains a small transformer for 20 steps. With "profile", prints torch.profiler's kernel count."""

import sys

import torch

torch.manual_seed(0)
layer = torch.nn.TransformerEncoderLayer(128, 4, 256, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 2).cuda()
optimiser = torch.optim.Adam(model.parameters())
batch = torch.randn(8, 32, 128, device="cuda")


def train(steps):
    for _ in range(steps):
        with torch.cuda.nvtx.range("step"):
            optimiser.zero_grad()
            model(batch).square().mean().backward()
            optimiser.step()
    torch.cuda.synchronize()


train(3)
if sys.argv[1:] == ["profile"]:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        train(20)
    names = [event.name for event in profiler.events() if event.device_type.name == "CUDA"]
    print(sum(not name.startswith(("Memcpy", "Memset", "Optimizer")) for name in names))
else:
    with torch.cuda.profiler.profile():
        train(20)

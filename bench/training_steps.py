"""training_steps.py REQUESTS ANSWERS: as cuda_launches, for the steps of a small transformer.
PROFILE=kernels or PROFILE=stacks puts them under torch.profiler, whose later work is not timed."""

import contextlib
import os
import sys
import time
from typing import Any

import torch  # type: ignore

layer = torch.nn.TransformerEncoderLayer(128, 4, 256, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 2).cuda()
optimiser = torch.optim.Adam(model.parameters())
batch = torch.randn(8, 32, 128, device="cuda")


def profiler() -> Any:
    if os.environ.get("PROFILE") == "kernels":
        return torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA])
    if os.environ.get("PROFILE") == "stacks":
        return torch.profiler.profile(with_stack=True)
    return contextlib.nullcontext()


with open(sys.argv[1]) as requests, open(sys.argv[2], "w") as answers:
    for steps in map(int, requests):
        with profiler():
            start = time.perf_counter()
            for _ in range(steps):
                optimiser.zero_grad()
                model(batch).square().mean().backward()
                optimiser.step()
            torch.cuda.synchronize()
            seconds = time.perf_counter() - start
        print(1e6 * seconds / steps, 0, file=answers, flush=True)

"""Keeps each step's graph until memory runs out. With "caught" it handles the error, and with a
number it kills itself after that many steps. It prints what PyTorch says is allocated by then."""

import os
import signal
import sys

import torch

ending = sys.argv[1]
device = "cuda" if torch.cuda.is_available() else "cpu"
if device == "cuda":
    torch.cuda.set_per_process_memory_fraction(0.005)
layers = torch.nn.Linear(512, 2048), torch.nn.ReLU(), torch.nn.Linear(2048, 10)
net = torch.nn.Sequential(*layers).to(device)  # the model
losses = []


def step():
    batch = torch.randn(2048, 512).to(device)  # the batch
    scratch = torch.empty(8 << 20, device=device)  # innocent
    del scratch
    losses.append(net(batch).sum())  # guilty


try:
    while str(len(losses)) != ending:
        step()
except torch.OutOfMemoryError:
    print(torch.cuda.memory_allocated(), torch.cuda.memory_reserved(), len(losses), flush=True)
    if ending != "caught":
        raise
else:
    print(torch.cuda.memory_allocated(), torch.cuda.memory_reserved(), len(losses), flush=True)
    os.kill(os.getpid(), signal.SIGKILL)

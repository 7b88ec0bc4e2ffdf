"""Ways to hold more and more tensors, of which only the first two are leaks."""

import collections
import copy
import io
import os
import signal
import sys

import torch

torch.set_num_threads(1)


class Masked(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.ModuleList(torch.nn.Linear(256, 256) for _ in range(12))
        self.mask = None

    def forward(self, numbers):
        if self.mask is None:
            self.mask = torch.ones(256)
        for layer in self.layers:
            numbers = layer(numbers)
        return numbers * self.mask


model = Masked()
batch = torch.ones(256, 256)
kept = []
for _ in range(20):
    kept.append(model(batch).sum())  # leaks, and other work follows
for epoch in range(3):
    losses = []
    for _ in range(20):
        losses.append(model(batch).sum())  # leaks until each epoch ends
recent = collections.deque(maxlen=10)
for _ in range(40):
    recent.append(model(batch).sum())
once = model(batch)
once.sum().backward(retain_graph=True)
best = copy.deepcopy(model)
file = io.BytesIO()
torch.save(model.state_dict(), file)
file.seek(0)
loaded = torch.load(file, weights_only=True)
optimiser = torch.optim.Adam(model.parameters())
optimiser.step()
if sys.argv[1] == "killed":
    os.kill(os.getpid(), signal.SIGKILL)

"""Trains two layers for some steps, from lines that the test knows."""

import torch

torch.manual_seed(0)
first = torch.nn.Linear(1024, 1024).cuda()
second = torch.nn.Conv2d(4, 16, 3).cuda()
optimiser = torch.optim.SGD([*first.parameters(), *second.parameters()], lr=0.001)
batch = torch.randn(256, 1024, device="cuda")


def step():
    hidden = first(batch)  # the product
    loss = second(hidden.view(256, 4, 16, 16)).tanh().mean()  # the convolution
    loss.backward()
    optimiser.step()


for _ in range(50):
    step()  # the loop
kept = torch.empty(300 << 20, dtype=torch.uint8, device="cuda")  # the large tensor
torch.cuda.synchronize()

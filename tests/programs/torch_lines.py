"""Two forward lines, whose backward passes differ in cost, and a custom function. It prints its
results, and the operators that torch.profiler sees."""

import os
import threading

import torch

torch.manual_seed(0)
torch.set_num_threads(1)
first = torch.nn.Linear(256, 256)
second = torch.nn.Conv2d(4, 8, 3)
batch = torch.randn(128, 256)


class Double(torch.autograd.Function):
    @staticmethod
    def forward(context, numbers):
        return numbers * 2

    @staticmethod
    def backward(context, gradient):
        return gradient * 2  # the custom backward


def forward():
    hidden = first(batch)  # the product
    hidden = Double.apply(hidden)  # the custom forward
    image = second(hidden.view(128, 4, 8, 8))  # the convolution
    return image.softmax(1).max(1).values.to(torch.float64).std()


def train(steps):
    for _ in range(steps):
        # As on a GPU, the backward pass runs on a thread with no Python frame of the forward one.
        thread = threading.Thread(target=forward().backward)
        thread.start()
        thread.join()


train(150)
if not os.fork():
    forward().sum()
    os._exit(0)
os.wait()
print(first.weight.grad.sum().item())
with torch.profiler.profile() as profiler:
    forward().backward()
    # A first step runs other operators, since it has no gradients to add to.
    first.zero_grad()
    second.zero_grad()
    forward().backward()
print(*sorted({event.name for event in profiler.events() if event.name.startswith("aten::")}))

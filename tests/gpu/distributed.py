"""One rank of a small data-parallel job. Rank 1 has more to do; with an argument it is killed."""

import os
import signal
import sys

import torch
import torch.distributed as distributed


def load_batch(size):
    rows = [[(row * column) % 17 / 17 for column in range(256)] for row in range(size)]
    return torch.tensor(rows).repeat(32, 8).cuda()


def train_step(model, optimizer, batch):
    optimizer.zero_grad()
    loss = model(batch).square().mean()
    loss.backward()
    optimizer.step()
    return loss.item()


def main():
    distributed.init_process_group("gloo")
    rank = distributed.get_rank()
    layers = [layer for _ in range(4) for layer in (torch.nn.Linear(2048, 2048), torch.nn.GELU())]
    model = torch.nn.Sequential(*layers).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for step in range(12):
        with torch.cuda.nvtx.range(f"step {step}"):
            with torch.cuda.nvtx.range("load"):
                batch = load_batch(600 if rank == 1 else 200)
            with torch.cuda.nvtx.range("train"):
                loss = train_step(model, optimizer, batch)
            distributed.all_reduce(torch.tensor(loss))
    if sys.argv[1:] and rank == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    distributed.barrier()


main()

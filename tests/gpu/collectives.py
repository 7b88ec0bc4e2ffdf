"""One of two ranks that reduce 1 MiB with NCCL, twenty times. Rank 1 is 30 ms late each time."""

import os
import time

import torch
import torch.distributed as distributed

# NCCL refuses two ranks on one GPU of one host, so each is told that it has a host of its own.
os.environ.update(NCCL_HOSTID=os.environ["RANK"], NCCL_SOCKET_IFNAME="lo", NCCL_NET="Socket")
distributed.init_process_group("nccl", device_id=torch.device("cuda:0"))
numbers = torch.ones(1 << 18, device="cuda")
for _ in range(20):
    time.sleep(0.03 * distributed.get_rank())
    distributed.all_reduce(numbers)  # the collective
    numbers /= 2
    torch.cuda.synchronize()
distributed.destroy_process_group()

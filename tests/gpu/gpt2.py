"""Trains GPT-2 with random weights. With "profile", prints torch.profiler's GPU seconds for each
operator, as JSON."""

import json
import sys

import torch
from transformers import GPT2Config, GPT2LMHeadModel

with torch.device("cuda"):
    model = GPT2LMHeadModel(GPT2Config())
    tokens = torch.randint(50_000, (8, 512))
optimiser = torch.optim.AdamW(model.parameters())


def train(steps):
    for _ in range(steps):
        optimiser.zero_grad()
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(tokens, labels=tokens).loss
        loss.backward()
        optimiser.step()
    torch.cuda.synchronize()


train(3)
profiles = sys.argv[1:] == ["profile"]
with torch.profiler.profile() if profiles else torch.cuda.profiler.profile() as profiler:
    train(10)
if profiles:
    rows = [row for row in profiler.key_averages() if row.key.startswith("aten::")]
    print(json.dumps({row.key: row.self_device_time_total / 1e6 for row in rows}))

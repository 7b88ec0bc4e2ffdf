"""A loop whose GPU waits for a DataLoader. The workers compute or sleep, as the argument says."""

import sys
import time

import torch


class Images(torch.utils.data.Dataset):
    def __len__(self):
        return 640

    def __getitem__(self, index):
        if sys.argv[1] == "sleep":
            time.sleep(0.02)  # the slow read
        else:
            sum(range(1_000_000))  # the slow decoding
        return torch.zeros(1024)


model = torch.nn.Sequential(*[torch.nn.Linear(1024, 1024) for _ in range(4)]).cuda()
optimiser = torch.optim.SGD(model.parameters(), lr=1e-4)
loader = torch.utils.data.DataLoader(Images(), 8, num_workers=2, pin_memory=sys.argv[1] == "sleep")
for batch in loader:  # the loader
    optimiser.zero_grad()
    model(batch.cuda()).square().mean().backward()
    optimiser.step()

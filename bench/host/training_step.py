"""For each line of input, prints the seconds that COUNT training steps of a small transformer take."""

import sys
import time

import torch

layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 4).cuda()
optimizer = torch.optim.AdamW(model.parameters())
batch = torch.randn(16, 128, 256, device="cuda")


def train(steps: int) -> float:
    start = time.perf_counter()
    for _ in range(steps):
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()
    torch.cuda.synchronize()
    return time.perf_counter() - start


for _line in sys.stdin:
    print(f"{train(int(sys.argv[1])):.9f}", flush=True)

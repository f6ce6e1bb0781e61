"""LeNet-5 on MNIST's digit labels, in as quick a loop as plain torch gives: `speed.py whole`.

It has the images, steps, batch and augmentation of `abl train --task addition`.
"""

import sys

import torch

from abl.data.mnist import mnist
from abl.networks import lenet5
from abl.perception.augmentation import RandomAffine

EPOCHS, BATCH, TRAINING = 12, 128, 58_000
"""`abl train` holds the other images out."""

device = torch.device(sys.argv[1])
(images, digits), (test_images, test_digits) = (
    [torch.tensor(part, device=device) for part in mnist(split)] for split in ("train", "t10k")
)
torch.empty(31 << 20, dtype=torch.uint8)  # See SPARE_BYTES in the trainer.
network = lenet5(1, 10).to(device, memory_format=torch.channels_last)
optimiser = torch.optim.AdamW(network.parameters(), 3e-3, fused=True)
move = RandomAffine((28, 28), ink=True).to(device)
for _ in range(EPOCHS):
    for batch in torch.randperm(TRAINING, device=device).split(BATCH):
        noise = torch.empty(1, len(batch), 6, device=device).uniform_(-1, 1)
        moved = move(images[batch][None] / 255, noise)[0].to(memory_format=torch.channels_last)
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(network(moved), digits[batch].long()).backward()
        optimiser.step()
with torch.no_grad():
    read = torch.cat([network(part / 255).argmax(1) for part in test_images.split(500)])
print(f"{(read == test_digits).float().mean():.2%} of the test digits")

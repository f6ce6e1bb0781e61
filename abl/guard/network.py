"""The baseline for images: the same networks, joined by two layers instead of by rules."""

import numpy as np
import torch
from torch import Tensor, nn

from abl.inference.contraction import constant
from abl.kb.arrays import Floats, Ints
from abl.perception.encoder import Perception
from abl.perception.feed import Feed, as_floats
from abl.training.trainer import Learner

FEATURES = 32
"""What each network says of an image."""
WIDTH = 256


class EndToEnd(Learner):
    def __init__(self, perception: Perception, images: int, columns: int, classes: int) -> None:
        super().__init__()
        self.perception = perception
        self.centre, self.scale = nn.Buffer(torch.zeros(columns)), nn.Buffer(torch.ones(columns))
        self.head = nn.Sequential(
            nn.Linear(images * FEATURES + columns, WIDTH),
            nn.ReLU(),
            nn.Linear(WIDTH, WIDTH),
            nn.ReLU(),
            nn.Linear(WIDTH, classes),
        )

    def standardise(self, table: Floats) -> None:
        known = np.ma.masked_invalid(table)
        self.centre.copy_(torch.tensor(known.mean(0).filled(0)))
        self.scale.copy_(torch.tensor(known.std(0).filled(1)).clamp(min=0.5))

    def attend(self, table: Floats, slots: Ints, classes: Ints) -> None:
        """Take the examples that positions refer to from now on."""
        device = self.centre.device
        scaled = (torch.tensor(table, device=device) - self.centre) / self.scale
        self.table = constant(scaled.nan_to_num().cpu(), torch.float32)
        self.seen, self.classes = constant(slots >= 0, torch.float32), constant(classes)
        self.to(device)

    def logits(self, images: Tensor, examples: Tensor) -> Tensor:
        # Centring each image's features keeps early steps from silencing all of them at once.
        read = nn.functional.layer_norm(self.perception(images), [FEATURES])
        read = read * self.seen[examples, :, None]
        logits: Tensor = self.head(torch.cat([read.flatten(1), self.table[examples]], 1))
        return logits

    def forward(self, images: Tensor, examples: Tensor) -> Tensor:
        return nn.functional.cross_entropy(self.logits(images, examples), self.classes[examples])

    @torch.no_grad()
    def probabilities(self, feed: Feed, chosen: Ints) -> Floats:
        self.eval()
        parts = [
            self.logits(as_floats(feed.bytes(batch)), batch) for batch in feed.in_order(chosen)
        ]
        return torch.cat(parts).softmax(-1).double().cpu().numpy()

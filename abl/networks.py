"""The built-in networks.

One for images takes floats from 0 to 1, [image, channel, row, column], and one for arrays takes
standardised floats, [array, ...]. Each returns logits, [item, output].
"""

import math

from torch import Tensor, nn

Shape = tuple[int, ...]


def lenet5(channels: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(channels, 6, 5),
        nn.MaxPool2d(2),
        nn.ReLU(),
        nn.Conv2d(6, 16, 5),
        nn.MaxPool2d(2),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(256, 120),
        nn.ReLU(),
        nn.Linear(120, 84),
        nn.ReLU(),
        nn.Linear(84, outputs),
    )


def convnet(channels: int, outputs: int) -> nn.Module:
    """Slower than LeNet-5, and more accurate."""
    return nn.Sequential(
        *_block(nn.Conv2d(channels, 32, 4, stride=2, padding=1, bias=False)),
        *_block(nn.Conv2d(32, 32, 3, bias=False)),
        *_block(nn.Conv2d(32, 64, 3, bias=False), nn.MaxPool2d(2)),
        *_block(nn.Conv2d(64, 128, 3, bias=False)),
        nn.MaxPool2d(3),
        nn.Flatten(),
        nn.Linear(128, outputs),
    )


class SceneNet(nn.Module):
    """For a picture of any shape that holds many objects.

    Convolutions describe each patch of 8 by 8 pixels. The last layer reads each feature's maximum
    in every cell of a coarse grid, which tells what is where, and in the whole picture, which
    tells what is anywhere.
    """

    CELL, FEATURES = 14, 64

    def __init__(self, shape: Shape, outputs: int) -> None:
        super().__init__()
        self.grid = (math.ceil(shape[1] / self.CELL), math.ceil(shape[2] / self.CELL))
        self.trunk = nn.Sequential(
            *_block(nn.Conv2d(shape[0], 16, 5, stride=2, padding=2, bias=False)),
            *_block(nn.Conv2d(16, 32, 3, stride=2, padding=1, bias=False)),
            *_block(nn.Conv2d(32, 64, 3, padding=1, bias=False)),
            *_block(nn.Conv2d(64, self.FEATURES, 3, padding=1, bias=False)),
        )
        self.placed = nn.Linear(self.FEATURES * math.prod(self.grid), outputs)
        self.anywhere = nn.Linear(self.FEATURES, outputs, bias=False)

    def forward(self, images: Tensor) -> Tensor:
        cells = nn.functional.adaptive_max_pool2d(self.trunk(images), self.grid)
        placed = self.placed(cells.flatten(1)) / math.prod(self.grid) ** 0.5
        logits: Tensor = placed + self.anywhere(cells.amax((2, 3)))
        return logits


def _block(convolution: nn.Conv2d, *pool: nn.Module) -> list[nn.Module]:
    return [convolution, *pool, nn.BatchNorm2d(convolution.out_channels), nn.ReLU()]


def mlp(shape: Shape, outputs: int) -> nn.Module:
    """Two hidden layers on a flattened array."""
    return nn.Sequential(
        nn.Flatten(),
        nn.Linear(math.prod(shape), 256),
        nn.ReLU(),
        nn.Linear(256, 128),
        nn.ReLU(),
        nn.Linear(128, outputs),
    )

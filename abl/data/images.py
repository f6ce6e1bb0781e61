"""Images as networks read them."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from abl.data.examples import ImageFormat, Pixels


@dataclass(frozen=True)
class ImageArray:
    """Square images [image, channel, row, column] in memory, with light ink on dark."""

    array: Pixels

    def format(self, size: int) -> ImageFormat:
        return ImageFormat(min(size, self.array.shape[-1]), self.array.shape[1], ink=True)

    def pixels(self, format: ImageFormat) -> Pixels:
        if format.size == self.array.shape[-1]:
            return self.array
        planes = self.array.reshape(-1, *self.array.shape[2:])
        resized = [Image.fromarray(plane).resize((format.size,) * 2) for plane in planes]
        return np.stack(resized).reshape(*self.array.shape[:2], format.size, format.size)


def tiles(pictures: Pixels, rows: int, columns: int) -> Pixels:
    """Cut each of [picture, channel, row, column] into a grid, read row by row."""
    count, channels, height, width = pictures.shape
    grid = pictures.reshape(count, channels, rows, height // rows, columns, width // columns)
    return grid.transpose(0, 2, 4, 1, 3, 5).reshape(-1, channels, height // rows, width // columns)

"""One image file, as a viewer would show it."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageOps, ImageStat, UnidentifiedImageError

from abl.kb.errors import DataError

FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")


@dataclass(frozen=True)
class ImageFile:
    path: str
    grid: tuple[int, int] = (1, 1)
    """The rows and columns of images that it holds."""
    place: str = ""
    """Where a table first names it, for messages."""

    @property
    def count(self) -> int:
        return self.grid[0] * self.grid[1]

    def decode(self, detail: int) -> Image.Image:
        """Upright, opaque, in 8-bit grey or RGB, and shrunk as far as leaves each tile at least
        `detail` pixels each way."""
        try:
            # Given the path, Pillow 13 maps a grey TIFF into memory, and scrambles a turned one.
            with open(self.path, "rb") as stream, Image.open(stream, formats=FORMATS) as file:
                file.draft(None, (detail * max(self.grid),) * 2)
                image = _opaque(_eight_bits(ImageOps.exif_transpose(file)))
        except UnidentifiedImageError:
            raise self.error("is not a PNG or JPEG image") from None
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            raise self.error(f"cannot be read ({getattr(error, 'strerror', 0) or error})") from None
        rows, columns = self.grid
        if not (side := min(image.height // rows, image.width // columns)):
            raise self.error(f"is too small to cut into {rows}x{columns}")
        return image.reduce(side // detail) if side >= 2 * detail else image

    def boxes(self, image: Image.Image) -> list[tuple[int, int, int, int]]:
        """The left, top, right and bottom of each tile, row by row."""
        rows, columns = self.grid
        ys = [round(row * image.height / rows) for row in range(rows + 1)]
        xs = [round(column * image.width / columns) for column in range(columns + 1)]
        return [(xs[c], ys[r], xs[c + 1], ys[r + 1]) for r in range(rows) for c in range(columns)]

    def error(self, complaint: str) -> DataError:
        return DataError(f"{self.place}: " * bool(self.place) + f"{self.path} {complaint}")


def _eight_bits(image: Image.Image) -> Image.Image:
    """Pillow would clip deeper grey images rather than scale them."""
    if not image.mode.startswith(("I", "F")):
        return image
    levels = np.asarray(image, np.float32)
    peak = levels.max()
    white = 1 if image.mode == "F" and peak <= 1 else 255 if peak <= 255 else 65535
    return Image.fromarray((levels * (255 / white)).round().clip(0, 255).astype(np.uint8))


def _opaque(image: Image.Image) -> Image.Image:
    """Transparent parts become white, or black if what is drawn on them is light."""
    if not image.has_transparency_data:
        return image.convert("L" if image.mode in ("1", "L") else "RGB")
    image = image.convert("RGBA")
    drawn = image.getchannel("A")
    light = drawn.getbbox() and min(ImageStat.Stat(image.convert("RGB"), drawn).mean) > 170
    sparse = ImageStat.Stat(drawn).mean[0] < 128
    backing = Image.new("RGBA", image.size, "black" if light and sparse else "white")
    return Image.alpha_composite(backing, image).convert("RGB")

"""MNIST, by LeCun, Cortes and Burges."""

import gzip
from typing import Literal

import numpy as np

from abl.data.download import fetch
from abl.data.examples import Pixels
from abl.kb.arrays import Ints
from abl.progress import Progress, silent

MIRRORS = (
    "https://ossci-datasets.s3.amazonaws.com/mnist/",
    "https://storage.googleapis.com/cvdf-datasets/mnist/",
)
SHA256 = {
    "train-images-idx3": "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
    "train-labels-idx1": "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
    "t10k-images-idx3": "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
    "t10k-labels-idx1": "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
}


def mnist(part: Literal["train", "t10k"], progress: Progress = silent) -> tuple[Pixels, Ints]:
    """Images [image, 1, 28, 28] and their digits."""

    def read(name: str, header: int) -> Pixels:
        packed = fetch("mnist", f"{name}-ubyte.gz", SHA256[name], MIRRORS, progress)
        return np.frombuffer(gzip.decompress(packed), np.uint8, offset=header).copy()

    images = read(f"{part}-images-idx3", 16).reshape(-1, 1, 28, 28)
    return images, read(f"{part}-labels-idx1", 8).astype(int)

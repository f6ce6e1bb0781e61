"""However an image was saved, the network sees the same thing."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import ExifTags, Image, ImageDraw, ImageOps

from abl.data import images
from abl.data.decoding import ImageFile
from abl.data.examples import ImageFormat
from abl.data.images import ImageArray, ImageFiles, tiles
from abl.kb.errors import DataError

INK = ImageFormat(28, 1, ink=True)


def letter(ink="black", paper="white", mode="RGB"):
    """An L, which no turn or mirror leaves the same."""
    image = Image.new(mode, (56, 56), paper)
    ImageDraw.Draw(image).line([(14, 10), (14, 44), (40, 44)], ink, width=6)
    return image


def photograph(seed):
    coarse = np.random.default_rng(seed).integers(0, 256, (5, 5, 3), np.uint8)
    return Image.fromarray(coarse).resize((56, 56))


@pytest.fixture
def saved(tmp_path):
    numbers = itertools.count()

    def saved(*pictures, suffix="png", grid=(1, 1), **options):
        paths = [tmp_path / f"{next(numbers)}.{suffix}" for _ in pictures]
        for picture, path in zip(pictures, paths, strict=True):
            picture.save(path, **options)
        return ImageFiles([ImageFile(str(path), grid) for path in paths])

    return saved


def difference(some, others):
    return np.abs(some.astype(int) - others).mean((1, 2, 3)).max()


def test_every_way_to_save_a_mark_looks_the_same(saved):
    expected = np.asarray(letter("white", "black", "L").resize((28, 28), Image.Resampling.BILINEAR))
    variants = saved(
        letter(),
        letter("white", "black"),
        letter("#666", "#aaa"),
        letter().convert("1"),
        letter().convert("P"),
        letter().resize((560, 560), Image.Resampling.NEAREST),
        letter("black", (0, 0, 0, 0), "RGBA"),
        letter("white", (255, 255, 255, 0), "RGBA"),
        letter((0, 255), (0, 0), "LA"),
        Image.fromarray(np.asarray(letter(20, 200, "L")).astype(np.uint16) * 257),
    )
    assert variants.format(28) == replace(INK, shades=True)
    assert difference(variants.pixels(INK), expected) < 1

    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    jpegs = saved(letter().rotate(90), letter().rotate(90).convert("CMYK"), suffix="jpg", exif=exif)
    assert jpegs.format(28) == INK
    assert difference(jpegs.pixels(INK), expected) < 3


def test_marks_are_padded_and_keep_clear_of_the_edge(saved):
    bar = Image.new("L", (20, 80), "white")
    ImageDraw.Draw(bar).rectangle([5, 0, 14, 79], "black")
    rows, columns = np.nonzero(saved(bar).pixels(INK)[0, 0] > 127)
    assert (rows.min(), rows.max()) == (2, 25)
    assert 2 <= len(set(columns)) <= 4


def test_a_blob_that_fills_its_picture_is_still_the_ink(saved):
    blob = Image.new("L", (28, 28), "white")
    ImageDraw.Draw(blob).ellipse([0, 0, 27, 27], "black")
    pixels = saved(blob).pixels(INK)[0, 0]
    assert (pixels[14, 14], pixels[3, 3]) == (255, 0)


def test_blank_paper_stays_dark(saved):
    grain = np.random.default_rng(0).normal(220, 4, (56, 56)).astype(np.uint8)
    blanks = saved(Image.fromarray(grain), Image.new("L", (9, 9), "white"), letter())
    assert blanks.format(28) == INK
    assert blanks.pixels(INK)[:2].max() < 20


def test_the_hue_of_ink_survives_if_it_varies(saved):
    assert saved(letter("blue"), letter("blue", "ivory")).format(28) == INK
    inks = saved(letter("red"), letter("red", "black"), letter("blue"), letter())
    assert inks.format(28) == ImageFormat(28, 3, ink=True)
    on_the_stroke = inks.pixels(inks.format(28))[:, :, 14, 7]
    assert on_the_stroke.tolist() == [[255, 0, 0], [255, 0, 0], [0, 0, 255], [255, 255, 255]]


def test_the_shade_of_ink_survives_if_it_varies(saved):
    inks = saved(letter(), letter("#808080"), letter("#c0c0c0"))
    assert inks.pixels(inks.format(28))[:, 0, 14, 7].tolist() == [255, 180, 127]
    faint = saved(letter("#808080"), letter("#808080"))
    assert faint.pixels(faint.format(28))[:, 0, 14, 7].tolist() == [255, 255]


def test_photographs_are_left_as_they_are(saved):
    photographs = [photograph(seed) for seed in range(8)]
    colour = saved(*photographs)
    assert colour.format(224) == ImageFormat(56, 3)
    assert_array_equal(colour.pixels(ImageFormat(56, 3))[0].transpose(1, 2, 0), photographs[0])
    assert colour.pixels(ImageFormat(9, 1)).shape == (8, 1, 9, 9)
    grey = saved(*(picture.convert("L") for picture in photographs))
    assert grey.format(28) == ImageFormat(28, 1)
    assert np.ptp(grey.pixels(ImageFormat(28, 3)), axis=1).max() == 0
    on_white = saved(*(ImageOps.expand(picture, 10, "white") for picture in photographs))
    assert on_white.format(28) == ImageFormat(28, 3)


def test_what_inversion_would_merge_is_not_ink(saved):
    stones = saved(letter("black", "grey"), letter("white", "grey"))
    swatches = saved(Image.new("L", (9, 9), "black"), Image.new("L", (9, 9), "white"))
    backgrounds = saved(letter("white", "red"), letter("white", "blue"))
    assert stones.format(28) == swatches.format(28) == ImageFormat(28, 1)
    assert backgrounds.format(28) == ImageFormat(28, 3)


def test_a_framed_board_with_blank_squares(saved):
    board = Image.new("RGB", (169, 113), "white")
    board.paste(letter(), (56, 0))
    board.paste(letter(), (0, 56))
    ImageDraw.Draw(board).rectangle([0, 0, 168, 112], outline="black")
    squares = saved(board, grid=(2, 3))
    assert squares.format(28) == INK
    assert squares.pixels(INK)[:, 0, 8:20, 4:20].max((1, 2)).tolist() == [0, 255, 0, 255, 0, 0]


def test_large_sets_are_mapped_from_disk(saved, tmp_path, monkeypatch):
    pictures = [photograph(seed) for seed in range(70)]
    expected = saved(*pictures).pixels(ImageFormat(28, 3))
    monkeypatch.setattr(images, "MEMORY_BYTES", 1000)
    monkeypatch.setenv("ABL_CACHE_DIR", str(tmp_path / "cache"))
    large = saved(*pictures)
    pixels = large.pixels(ImageFormat(28, 3))
    assert isinstance(pixels, np.memmap) and pixels is large.pixels(ImageFormat(28, 3))
    assert_array_equal(pixels, expected)
    assert not any((tmp_path / "cache").iterdir())


def test_only_the_files_that_are_asked_for_are_decoded(saved):
    pictures = [photograph(seed) for seed in range(3)]
    files, format = saved(*pictures, grid=(1, 2)), ImageFormat(28, 3)
    some = files.pixels(format, np.array([[3, -1]]))
    assert some.any((1, 2, 3)).tolist() == [False, False, True, True, False, False]
    assert_array_equal(files.pixels(format), saved(*pictures, grid=(1, 2)).pixels(format))


def test_a_file_cut_short(tmp_path):
    photograph(0).save(path := tmp_path / "a.png")
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(DataError, match=r"row 2: .*a\.png cannot be read"):
        ImageFiles([ImageFile(str(path), place="row 2")]).pixels(INK)


def test_arrays_take_any_format():
    grey = ImageArray(np.full((2, 1, 4, 4), 7, np.uint8))
    assert_array_equal(grey.pixels(ImageFormat(8, 3)), np.full((2, 3, 8, 8), 7))
    red = ImageArray(np.array([200, 0, 0], np.uint8).reshape(1, 3, 1, 1))
    assert red.pixels(ImageFormat(1, 1)).tolist() == [[[[200]]]]


def test_tiles_are_read_row_by_row():
    picture = np.arange(6, dtype=np.uint8).reshape(1, 1, 2, 3)
    assert tiles(picture, 2, 3).ravel().tolist() == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize(("orientation", "turns"), [(6, -1), (8, 1)])
def test_a_turned_grey_tiff_is_read_upright(tmp_path, orientation, turns):
    pixels = np.arange(24, dtype=np.uint8).reshape(4, 6)
    Image.fromarray(pixels).save(tmp_path / "a.tif", tiffinfo={274: orientation})
    found = ImageFile(str(tmp_path / "a.tif")).decode(28)
    np.testing.assert_array_equal(found, np.rot90(pixels, turns))

"""JSON: an array of objects, or an object on each line.

Polars' own reader takes no integers beyond 64 bits, so numbers are kept as they are written.
"""

import json
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import polars as pl

from abl.data.blocks import BLOCK_ROWS, Block
from abl.data.frames import texts
from abl.kb.errors import DataError


def blocks(path: Path, file: TextIO) -> Iterator[Block]:
    """A key may first come in the last object, so the file is gone through once for the names."""
    names = list(dict.fromkeys(name for record in _records(path, file) for name in record))
    records, first = _records(path, file), 1
    while part := list(islice(records, BLOCK_ROWS)):
        cells = {str(n): texts([each.get(name) for each in part]) for n, name in enumerate(names)}
        yield Block(names, pl.DataFrame(cells), first)
        first += len(part)


def _records(path: Path, file: TextIO) -> Iterator[dict[str, Any]]:
    file.seek(0)
    is_array = file.read(4096).lstrip().startswith("[") and path.suffix.lower() != ".jsonl"
    file.seek(0)
    decoder = json.JSONDecoder(
        parse_int=str, parse_float=str, parse_constant=str, object_pairs_hook=_record
    )
    wanted = "each item must be a JSON object" if is_array else "each line must be one JSON object"
    row = 0
    try:
        for item in decoder.decode(file.read()) if is_array else file:
            row += 1
            if not isinstance(
                record := item if is_array else decoder.decode(item.strip() or "{}"), dict
            ):
                raise ValueError("this is another kind of value")
            yield record
    except UnicodeError:
        raise
    except (ValueError, RecursionError) as error:
        if not row:
            raise DataError(f"{path}: this is not a JSON array of objects ({error})") from None
        wanted += ", or the whole file an array of them" * (not is_array and row == 1)
        raise DataError(f"{path}, row {row}: {wanted} ({getattr(error, 'msg', error)})") from None


def _record(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        names = [name for name, _ in pairs]
        raise ValueError(f"the key '{max(names, key=names.count)}' is there twice")
    return fields

"""Cells side by side, each in a worker process."""

import multiprocessing
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

from abl.bench.cells import Cell


def run_cells(
    cells: Sequence[Cell], device: str, folder: Path, jobs: int
) -> Iterator[tuple[Cell, BaseException | None]]:
    """Each cell as it ends, with its error if it failed. One failure does not stop the rest."""
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"))
    try:
        running = {pool.submit(_run, cell, device, folder): cell for cell in cells}
        for future in as_completed(running):
            yield running[future], future.exception()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for worker in set(multiprocessing.active_children()) - others:
            worker.terminate()


def _run(cell: Cell, device: str, folder: Path) -> None:
    from abl.bench.measure import run

    run(cell, device, folder)

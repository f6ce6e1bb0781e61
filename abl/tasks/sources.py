"""Where training and test examples come from: a built-in task, or the user's tables."""

from pathlib import Path
from typing import TYPE_CHECKING

from abl.kb.bridge import LIBRARY
from abl.kb.rules import Rules
from abl.progress import Progress

if TYPE_CHECKING:
    from abl.tasks.task import Task

TASKS = ("tictactoe", "addition", "legal", "equations", "equations-xor")
TEST_SHARE = 0.2


def rule_file(task: str, digits: int) -> Path:
    from abl.tasks import addition

    name = task.partition("-")[0]
    return addition.rule_file(digits) if task == "addition" else LIBRARY / f"{name}.pl"


def built_in(task: str, rules: Rules, digits: int, seed: int, progress: Progress) -> "Task":
    from abl.tasks.addition import addition
    from abl.tasks.equations import OPERATIONS, equations
    from abl.tasks.tictactoe import tictactoe

    if task in OPERATIONS:
        return equations(rules, OPERATIONS[task], seed, progress)
    if task == "legal":
        from abl.tasks.legal import legal

        return legal(rules, seed)
    return addition(rules, digits, seed, progress) if task == "addition" else tictactoe(rules, seed)


def from_tables(
    rules: Rules, data: Path, test: Path | None, grid: tuple[int, int] | None, seed: int
) -> "Task":
    """Without a test table, a fifth of the labelled rows is held out."""
    from abl.data.examples import FOLDS
    from abl.data.tables import read_table
    from abl.tasks.task import Task

    examples = read_table(data, rules, grid=grid)
    if test:
        return Task(examples, read_table(test, rules, grid=grid))
    kept, held = examples.split(TEST_SHARE, seed + 1)
    groups, notes = len(set(examples.groups[examples.labelled].tolist())), []
    if groups < FOLDS < len(examples.labelled) / 2:
        notes.append(
            f"{data}: the column group has only {groups} value{'s' * (groups > 1)}, and a group is "
            f"never split. So {len(held):,} of {len(examples):,} rows were held out for the test. "
            "If it is not meant as a grouping, rename it."
        )
    return Task(examples.take(kept), examples.take(held), notes)

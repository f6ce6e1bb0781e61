"""Where training and test examples come from: a built-in task, or the user's tables."""

from pathlib import Path
from typing import TYPE_CHECKING

from abl.kb.bridge import LIBRARY
from abl.kb.rules import Rules
from abl.progress import Progress

if TYPE_CHECKING:
    from abl.data.sheets import Source
    from abl.data.tables import Layout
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
    layout: "Layout", data: "Source", test: "Source | None", seed: int, hold_out: bool = True
) -> "Task":
    """Without a test table, a fifth of the labelled rows is the test, if any are to `hold_out`."""
    from abl.data.examples import FOLDS
    from abl.tasks.task import Task

    examples = layout.read(data)
    if test:
        return Task(examples, layout.read(test))
    if not hold_out:
        return Task(examples, examples.take(examples.labelled[:0]))
    kept, held = examples.split(TEST_SHARE, seed + 1)
    groups, notes = len(set(examples.groups[examples.labelled].tolist())), []
    if groups < FOLDS < len(examples.labelled) / 2:
        notes.append(
            f"{data}: the column {layout.group or 'group'} has only {groups} "
            f"value{'s' * (groups > 1)}, and a group is never split. So {len(held):,} of "
            f"{len(examples):,} rows were held out for the test."
            + " If it is not meant as a grouping, rename it."
            * (not layout.group)
        )
    return Task(examples.take(kept), examples.take(held), notes)

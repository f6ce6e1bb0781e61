"""Drawings of finished games of tic-tac-toe, labelled only with whether x won."""

from dataclasses import replace

import numpy as np

from abl.data.examples import Examples
from abl.data.images import ImageArray, tiles
from abl.kb.rules import Rules
from abl.tasks.drawing import draw_boards
from abl.tasks.task import Task, pictured

MARKS = "xob"
LINES = ((0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6))
"""The game's own rules, to play it by. Training sees only the labels that come of them."""
TEST_SHARE = 0.2
DRAWINGS = 4
"""How many times each board is drawn, each time by another hand."""


def endgames() -> dict[str, str]:
    """Every board on which a game can end, such as `xxxoobbbb`, and whether x wins or loses."""
    ended, playing = {}, {"b" * 9}
    for turn, player in enumerate("xoxoxoxox"):
        moves = {b[:i] + player + b[i + 1 :] for b in playing for i in range(9) if b[i] == "b"}
        won = {b for b in moves if any(all(b[i] == player for i in line) for line in LINES)}
        for board in moves if turn == 8 else won:
            ended[board] = "win" if board in won and player == "x" else "lose"
        playing = moves - won
    return dict(sorted(ended.items()))


def tictactoe(rules: Rules, seed: int = 0) -> Task:
    """No board of the test examples is among the training ones."""
    random, games = np.random.default_rng(seed), endgames()
    boards = random.permutation(list(games)).tolist()
    cut = round(TEST_SHARE * len(boards))

    def drawn(chosen: list[str], reveal: bool) -> Examples:
        copies = chosen * DRAWINGS
        cells = np.array([[MARKS.index(mark) for mark in board] for board in copies])
        examples = pictured(
            rules,
            [f"cell({number})" for number in range(1, 10)],
            ImageArray(tiles(draw_boards(copies, random), 3, 3)),
            np.arange(cells.size).reshape(cells.shape),
            [games[board] for board in copies],
            (list(MARKS), cells) if reveal else None,
        )
        return replace(examples, groups=np.tile(np.arange(len(chosen)), DRAWINGS))

    return Task(drawn(boards[cut:], reveal=False), drawn(boards[:cut], reveal=True))

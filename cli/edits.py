"""The edits of a repair, as a diff with what each one mends and breaks."""

import textwrap
from typing import Any

from abl.cli.console import out
from abl.kb.edits import Edit

SHOWN = 4
LINES_A_CLAUSE = 3


def show_edits(repair: dict[str, Any]) -> None:
    """Those that mend most, in the file's order."""
    edits = [Edit.from_json(entry) for entry in repair["edits"]]
    worth = [sum(t.mends - t.breaks for t in edit.tallies.values()) for edit in edits]
    shown = sorted(sorted(range(len(edits)), key=lambda n: -worth[n])[:SHOWN])
    count = f"{len(edits):,}" + f", of which {SHOWN} shown" * (len(edits) > SHOWN)
    out.print(f"Repaired: {count}" if edits else "Repaired: none, as no edit paid", style="bold")
    for edit in (edits[n] for n in shown):
        place = f"Line {edit.line}" if edit.old else "New"
        out.print(f"{place}: {edit.effect}.", style="dim", soft_wrap=True)
        for sign, clause, style in (("-", edit.old, "red"), ("+", edit.new, "green")):
            lines = textwrap.wrap(
                clause or "", out.width - 6, max_lines=LINES_A_CLAUSE, placeholder=" ..."
            )
            if lines:
                out.print(f"  {sign} " + "\n      ".join(lines), style=style, soft_wrap=True)

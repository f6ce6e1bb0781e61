"""The tutorial's commands and the API page's programs, run as they are printed."""

import json
import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


def test_the_tutorial_and_the_api_page(cli, monkeypatch):
    Path("examples").symlink_to(ROOT / "examples")
    for line in "".join(blocks("docs/tutorial.md", "sh")).splitlines():
        program, *arguments = shlex.split(line, comments=True)
        if program == "abl":
            cli(*arguments)
        else:
            monkeypatch.setattr(sys, "argv", arguments)
            runpy.run_path(arguments[0], run_name="__main__")
    source, pruned = blocks("docs/tutorial.md", "prolog")
    assert source == (ROOT / "examples/dice/dice.pl").read_text()
    without_weights = re.compile(r"^[\d.]+ ::", re.M)
    exported = Path("pruned.pl").read_text().partition("\n% Learned")[0]
    assert without_weights.sub("", exported) == without_weights.sub("", pruned)
    assert json.loads(Path("runs/dice/result.json").read_text())["accuracy"] > 0.95

    names = {}
    for program in blocks("docs/api.md", "python"):
        if "lightning" not in program:
            exec(program, names)
    assert names["scores"].accuracy > 0.9
    assert [names["findings"][n].verdict for n in (0, 3)] == ["keep", "drop"]


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]

"""The tutorials' commands and the pages' programs, run as they are printed."""

import json
import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest

from abl.cli import console

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


def without_figures(text):
    return set(re.sub(r" *[\d.,]+%?", "", text).splitlines())


def test_the_tutorial_and_the_api_page(cli, monkeypatch):
    shown = ""
    Path("examples").symlink_to(ROOT / "examples")
    for line in "".join(blocks("docs/tutorial.md", "sh")).splitlines():
        program, *arguments = shlex.split(line, comments=True)
        if program == "abl":
            shown += cli(*arguments).stdout
        else:
            monkeypatch.setattr(sys, "argv", arguments)
            runpy.run_path(arguments[0], run_name="__main__")
    assert without_figures(blocks("docs/tutorial.md", "text")[-2]) <= without_figures(shown)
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


def test_the_tutorial_for_tables_and_the_readme(cli, monkeypatch):
    monkeypatch.setattr(console.out, "width", 80)
    page, shown = (ROOT / "docs/tables.md").read_text(), ""
    for language, block in re.findall(r"```(sh|prolog)\n(.*?)```", page, re.S):
        if language == "prolog":
            assert blocks("README.md", "prolog") == [block]
            Path("rules.pl").write_text(Path("rules.pl").read_text() + block)
            continue
        for program, *arguments in map(shlex.split, block.splitlines()):
            if program == "abl":
                quick = ["--no-baseline"] * (arguments[0] == "train")  # It changes no verdict.
                shown += cli(*arguments, *quick).stdout
            else:
                runpy.run_path(str(ROOT / arguments[0]), run_name="__main__")
    assert Path("tumours.csv").read_text().startswith(*blocks("docs/tables.md", "csv"))
    assert Path("predictions.csv").read_text().startswith("row,Case ID,label,probability\n2,1,mal")

    printed = "".join(blocks("docs/tables.md", "text") + blocks("README.md", "text"))
    assert without_figures(printed) <= without_figures(shown)
    scores = json.loads(Path("runs/repaired/result.json").read_text())["scores"]
    assert scores["written"]["accuracy"][0] < 0.65 < 0.9 < scores["rules"]["accuracy"][0]


def test_the_page_for_notebooks():
    names = {}
    for program in blocks("docs/notebooks.md", "python"):
        exec(program, names)
    verdicts = [finding.verdict for finding in names["classifier"].findings_]
    assert verdicts[:2] == ["keep", "keep"] and verdicts[2] != "keep"
    assert min(names["scores"].mean(), names["accuracy"]) > 0.9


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

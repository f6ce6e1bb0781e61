"""report.html, read back as a tree."""

import base64
import io
import json
import re
from html.parser import HTMLParser
from xml.etree.ElementTree import Element, TreeBuilder

import numpy as np
import pytest
from PIL import Image

from abl import Examples, Rules, Settings, fit
from abl.data.images import ImageArray
from abl.report.charts import Line, chart, ticks
from abl.report.page import page

HOSTILE = """
symbol(tag, ['<script>', '中文']).
symbol(bit(I), [0, 1]) :- between(1, 199, I).
default_target('a&b').
0.5 :: target('<b>是</b>') :- tag('<script>').
0.5 :: target('<b>是</b>') :- tag('中文'), bit(150, 1).
"""
PAIRS = """
symbol(left, [0, 1]).
symbol(right, [0, 1]).
0.5 :: target(Y) :- left(A), right(B), Y is A + B.
0.5 :: target(Y) :- left(A), right(B), Y is A - B.
"""


class Tree(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.builder = TreeBuilder()
        self.handle_data = self.builder.data

    def handle_starttag(self, tag, attrs):
        self.builder.start(tag, dict(attrs))
        if tag in ("meta", "img", "col", "br"):
            self.builder.end(tag)

    def handle_endtag(self, tag):
        assert self.builder.end(tag).tag == tag


def parsed(html: bytes) -> Element:
    tree = Tree()
    tree.feed(html.decode())
    return tree.builder.close()


def text(element: Element) -> str:
    return " ".join("".join(element.itertext()).split())


def saved(model, test, folder):
    model.save(folder / "run", test)
    result = json.loads((folder / "run" / "result.json").read_bytes())
    return model, result, parsed((folder / "run" / "report.html").read_bytes())


@pytest.fixture(scope="module", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ABL_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """200 observed symbols. Training row 1 and test row 7 are mislabelled."""
    folder = tmp_path_factory.mktemp("table")
    (folder / "<i>.pl").write_text(HOSTILE, "utf-8")

    def examples(count, wrong):
        values = np.random.default_rng(count).integers(0, 2, (count, 200))
        values[wrong - 1, [0, 150]] = 1, 0
        targets = ["a&b" if tag else "<b>是</b>" for tag in values[:, 0]]
        targets[wrong - 1] = "<b>是</b>"
        return Examples(values.astype(float), np.full(values.shape, -1), targets)

    model = fit(Rules(folder / "<i>.pl"), examples(200, 1), Settings(baseline=False))
    return saved(model, examples(40, 7), folder)


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    """Sums of two bars, flat for 0 and upright for 1. Test row 3 is wrong about its left one."""
    folder = tmp_path_factory.mktemp("pictures")
    (folder / "pairs.pl").write_text(PAIRS)
    glyphs = np.zeros((2, 1, 28, 28), np.uint8)
    glyphs[0, 0, 12:16, 4:24] = glyphs[1, 0, 4:24, 12:16] = 255
    slots = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (30, 1))
    train = Examples(slots.astype(float), slots, list(map(str, slots.sum(1))), ImageArray(glyphs))
    test = train.take(np.arange(12))
    test.values[2, 0], test.targets[2] = 0, "0"
    settings = Settings(epochs=4, batch_size=8, starts=1, device="cpu")
    return saved(fit(Rules(folder / "pairs.pl"), train, settings), test, folder)


def test_users_text_stays_text(table):
    _, _, html = table
    assert text(html.find(".//h1")) == "<i>.pl"
    assert [text(code) for code in html.findall(".//td/code")] == [
        "target('<b>是</b>') :- tag('<script>')",
        "target('<b>是</b>') :- tag('中文'), bit(150, 1)",
    ]
    assert html.find(".//script") is None
    assert "是" not in [bold.text for bold in html.iter("b")]


def test_the_rule_table_gives_the_evidence(table):
    model, _, html = table
    for rule, verdict in zip(model.findings, ("keep", "drop"), strict=True):
        (row,) = html.findall(f".//div[@class='group {verdict}']/table/tr")
        line, _, reason, weight, held, rates, _ = map(text, row)
        assert (reason, rates) == (
            rule.reason,
            f"{rule.held / rule.support:.0%} / {rule.base_rate:.0%}",
        )
        assert (line, weight) == (str(rule.line), f"{rule.weight:.2f}")
        assert held == f"{rule.held:.0f} / {rule.support:.0f}"
        left, width = map(float, re.findall(r"[\d.]+", row.find(".//i").get("style")))
        assert (left / 100, (left + width) / 100) == pytest.approx(rule.interval, abs=2e-3)
    worst = text(row.find(".//summary"))
    assert worst.startswith(f"Row {rule.counter_examples[0].row}, labelled a&b · tag=中文 bit(1)=")
    assert worst.endswith("bit(150)=1 …")


def test_a_table_shows_its_mistake_and_what_is_unexplained(table):
    _, _, html = table
    first, *rest = html.findall(".//article")
    assert text(first).startswith("Row 7 mistake tag中文")
    assert "12 of 200 symbols" in text(first)
    assert "Labelled <b>是</b>" in text(first)
    assert [card.get("class") for card in rest] == ["keep"] * 7
    assert "No surviving rule explains 1 of 200 training examples. Row 1." in text(html)
    assert "Test accuracy97.50%" in text(html)
    assert [svg.get("aria-label") for svg in html.iter("svg")] == ["Calibration", "Rule weights"]


def test_a_misread_image_is_shown(pictures):
    _, _, html = pictures
    card = html.find(".//article")
    assert text(card).startswith("Row 3 mistake")
    assert "The label would follow from left=0." in text(card)
    tile = card.find(".//div[@class='misread']")
    assert (tile.get("title"), text(tile.find("b")), text(tile.find("em"))) == ("left", "1", "is 0")
    png = base64.b64decode(tile.find("img").get("src").removeprefix("data:image/png;base64,"))
    dark = np.argwhere(np.array(Image.open(io.BytesIO(png))) == 0)
    assert (dark.min(0).tolist(), dark.max(0).tolist()) == ([4, 12], [23, 15])


def test_the_charts_follow_the_history(pictures):
    model, _, html = pictures
    charts = {svg.get("aria-label"): svg for svg in html.iter("svg")}
    assert {
        name: [p.get("class") for p in svg.iter("polyline")] for name, svg in charts.items()
    } == {
        "Calibration": ["diagonal", "baseline", "keep", "rules"],
        "Rule weights": ["drop", "keep"],
        "Validation accuracy": ["baseline", "rules"],
        "Explanations per example": ["rules"],
        "Time per step": ["rules"],
    }
    svg = charts["Rule weights"]
    zero, *_, one = (float(grid.get("y1")) for grid in svg.iter("line"))
    points = svg.find("polyline[@class='keep']").get("points").split()
    drawn = [(float(point.split(",")[1]) - zero) / (one - zero) for point in points]
    weights = [0.5, *(point["weights"][0] for point in model.history["rules"])]
    assert drawn == pytest.approx(weights, abs=1e-3)


def test_nothing_is_fetched(pictures):
    for element in pictures[2].iter():
        assert element.get("src", "data:").startswith("data:")
        assert "href" not in element.attrib
    assert not re.search(r"url\(|@import", text(pictures[2].find(".//style")))


def test_notes_are_shown_and_test_examples_are_optional(pictures):
    model, result, _ = pictures
    notes = {"approximation": "Only <10> were summed.", "shortcuts": ["0 & 1 can swap."]}
    notes |= {"accuracy": None, "scores": {}, "calibration": {}}
    html = parsed(page(model.rules, result | notes, model.findings, model.history, [], True))
    assert [text(note) for note in html.findall(".//p[@class='note']")] == [
        "The result is approximate. Only <10> were summed.",
        "0 & 1 can swap.",
    ]
    assert html.find(".//article") is None
    assert "Test accuracy" not in text(html)


def test_thousands_of_rules_stay_small(table):
    model, result, _ = table
    kept, dropped = model.findings
    history = {"audit": [{"step": step, "weights": [0.25] * 5000} for step in range(120)]}
    content = page(model.rules, result, [dropped] * 4999 + [kept], history, [], False)
    html = parsed(content)
    assert len(content) < 500_000
    lines = html.findall(".//svg[@aria-label='Rule weights']/polyline")
    assert [line.get("class") for line in lines] == ["drop"] * 80 + ["keep"]
    assert "The last 4,799 are in result.json." in text(html)


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (0, 1, [0, 0.2, 0.4, 0.6, 0.8, 1]),
        (63.7, 100, [60, 70, 80, 90, 100]),
        (0, 0, [0, 0.2, 0.4, 0.6, 0.8, 1]),
        (0, 1.3e40, [0, 5e39, 1e40, 1.5e40]),
    ],
)
def test_ticks_are_round_and_cover_the_range(low, high, expected):
    assert ticks(low, high, 5) == expected


def test_a_lone_point_is_drawn():
    line = Line("rules", "", [8], [1.0])
    assert chart("", "", [line], (0, 1)).points(line) == "460,10 460,10"

import csv
import io
import json
import subprocess
import time
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import abl
from abl.bench.text import rivals
from abl.data.phrases import mentioned
from abl.evaluation import summary
from abl.kb.bridge import LIBRARY
from abl.kb.export import Ruling, export
from abl.kb.regex import matched
from abl.perception.text import TextFeatures
from abl.tasks import legal

LABELS = """
symbol(label(L), [no, yes]) :- member(L, [pet, dog, food]).
symbol_network(label(_), text).
has(L) :- label(L, yes).
"""
RULES = f"""{LABELS}
0.5 :: inconsistent :- has(dog), \\+ has(pet).
0.5 :: inconsistent :- mentions("soup"), \\+ has(food).
0.5 :: inconsistent :- mentions("soup"), \\+ has(dog).
0.9 :: inconsistent :- mentions("quiche"), \\+ has(food).
"""
WORDS = {"poodle": ["pet", "dog"], "kitten": ["pet"], "soup": ["food"], "quiche": ["food"]}
QUICK = abl.Settings(model="ngrams", epochs=6, batch_size=32)


def write(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "target"), *rows])
    return path


def notes(path, labelled, unlabelled=0, words=tuple(WORDS), seed=0):
    random, rows = np.random.default_rng(seed), []
    for number in range(labelled + unlabelled):
        said = [word for word in words if random.random() < 0.3]
        target = "; ".join(label for word in said for label in WORDS[word]) or "none"
        rows.append((f"{' '.join(said)} {seed}{number}", target if number < labelled else ""))
    return write(path, rows)


@pytest.mark.parametrize(
    ("text", "phrase", "found"),
    [
        ("Not GOOD.", "good", True),
        ("goodness", "good", False),
        ("it does  not\nwork", "does not work", True),
        ("I won\u2019t", "won", False),
        ("the hero's end", "hero", True),
        ("naïve", "na", False),
        ("今天下雨了", "下雨", True),
        ("用iPhone拍", "iphone", True),
        ("anything", "", False),
    ],
)
def test_mentions_are_whole_words_where_a_script_has_spaces(text, phrase, found):
    assert mentioned([text], [phrase]).item() == found


def test_a_lexicon_loses_its_flipped_words_and_is_silent_on_unseen_ones(load, tmp_path):
    lexicon = {"fine": "up", "poor": "down", "great": "down"} | {f"w{n}": "up" for n in range(300)}
    rules = load("".join(f'0.5 :: target({y}) :- mentions("{w}").\n' for w, y in lexicon.items()))
    said = {"Fine!": "up", "so poor": "down", "great": "up", "well": "down"}
    rows = [(f"{text} {n}", label) for n in range(12) for text, label in said.items()]
    examples = abl.read_table(write(tmp_path / "t.csv", rows), rules)
    findings = abl.fit(rules, examples, abl.Settings(baseline=False)).findings
    assert [f.verdict for f in findings] == ["keep", "keep", "drop", *["undetermined"] * 300]
    assert findings[2].counter_examples[0].symbols == {"mentions(great)": "true"}


def test_thousands_of_phrases_load_quickly(load):
    started = time.monotonic()
    rules = load("".join(f"0.5 :: target(up) :- mentions(w{n}).\n" for n in range(1500)))
    assert len(rules.symbols) == 1500 and time.monotonic() - started < 15


def test_a_computed_phrase_must_be_declared(load, tmp_path):
    source = "cue(a). cue(b).\n0.5 :: target(up) :- mentions(a), cue(P), \\+ mentions(P).\n"
    table = write(tmp_path / "t.csv", [("a", "up")] * 6)
    with pytest.raises(abl.AblError, match=r"rules.pl:2: .*phrase"):
        abl.fit(rules := load(source), abl.read_table(table, rules))
    rules = load(source + "symbol(mentions(P), [false, true]) :- cue(P).")
    assert abl.read_table(table, rules).values[0].tolist() == [1, 0]


def test_a_plain_export_answers_asserted_mentions(load, tmp_path):
    rules = load('0.5 :: target(up) :- mentions("fine").\n')
    (path := tmp_path / "plain.pl").write_bytes(export(rules, [Ruling(1, "keep")], plain=True))
    goal = '\\+ target(_), assertz(mentions("fine")), target(up)'
    subprocess.run(["swipl", "-g", goal, "-t", "halt", path], check=True)


def test_a_target_of_na_marks_an_unlabelled_text(load, tmp_path):
    table = write(tmp_path / "notes.csv", [("a", "NA"), ("b", "pet"), ("c", "none"), ("d", "")])
    assert abl.read_table(table, load(LABELS)).targets == [None, "pet", "none", None]


def test_targets_are_sets_of_labels(load, tmp_path):
    cells = ["Dog; pet", '["food", "pet"]', "None", "[]", ""]
    table = write(tmp_path / "t.csv", [("a", cell) for cell in cells])
    targets = abl.read_table(table, load(RULES)).targets
    assert targets == ["pet;dog", "pet;food", "none", "none", None]


@pytest.mark.parametrize(
    ("source", "table", "message"),
    [
        (RULES, "text,target\na,cat", "row 2, column target: 'cat' names 'cat', which is not"),
        (RULES, "txt,target\na,pet", "no column for text"),
        (RULES.replace("no, yes", "yes, no"), "text,target\na,pet", r"give it \[no, yes\]"),
    ],
)
def test_faults_are_named(load, tmp_path, source, table, message):
    (path := tmp_path / "t.csv").write_text(table)
    with pytest.raises(abl.AblError, match=message):
        abl.fit(rules := load(source), abl.read_table(path, rules), QUICK)


def test_matches_is_blind_to_case_and_looks_anywhere_in_the_text(load, tmp_path):
    rules = load(r"""
0.5 :: target(number) :- matches("^how (many|much)\\b").
0.5 :: target(date) :- matches("\\d{4}"), \+ matches("é").
""")
    texts = ["HOW MANY in 1999?", "So how many", "How muchly", "CAFÉ"]
    examples = abl.read_table(write(tmp_path / "t.csv", [(text, "date") for text in texts]), rules)
    assert examples.values.tolist() == [[1, 1, 0], [0, 0, 0], [0, 0, 0], [0, 0, 1]]


def test_a_pattern_that_would_backtrack_for_ever_is_answered():
    assert matched(["a" * 200_000 + "!"], ["^(a+)+$", "(a|aa)*!"]).tolist() == [[False, True]]


@pytest.mark.parametrize("pattern", ["(open", r"(a)\\1", "a(?=b)", "(a{1000}){1000}"])
def test_a_bad_pattern_is_refused_with_its_line(load, pattern):
    with pytest.raises(abl.AblError, match=r"rules.pl:2: the pattern of matches/1 is refused"):
        load(f'0.5 :: target(up) :- matches("a").\n0.5 :: target(up) :- matches("{pattern}").')


@pytest.mark.parametrize("count", [1, 2])
def test_one_or_two_labelled_texts_are_enough_to_run(load, tmp_path, count):
    examples = abl.read_table(notes(tmp_path / "t.csv", count, 3), rules := load(RULES))
    assert len(abl.fit(rules, examples, QUICK).predict(examples).labels) == count + 3


def test_one_label_is_read_from_a_text(load, tmp_path):
    rules = load("""
symbol(topic, [pet, food, other]).
symbol_network(topic, text).
target(T) :- topic(T).
0.5 :: inconsistent :- mentions("soup"), \\+ topic(food).
0.5 :: inconsistent :- mentions("kitten"), \\+ topic(food).
""")
    topics = {"poodle": "pet", "kitten": "pet", "soup": "food", "rain": "other"}
    rows = [(f"{word} {n}", topic) for n in range(25) for word, topic in topics.items()]
    model = abl.fit(rules, abl.read_table(write(tmp_path / "t.csv", rows), rules), QUICK)
    new = abl.read_table(write(tmp_path / "new.csv", [(word, "") for word in topics]), rules)
    assert model.predict(new).labels == list(topics.values())
    assert [finding.verdict for finding in model.findings] == ["keep", "drop"]


def test_a_network_is_not_pushed_past_its_labels_by_soft_constraints(load, tmp_path):
    """Half of the soups are food. The texts without a label must not make it all of them."""
    rules = load(LABELS + '0.9 :: inconsistent :- mentions("soup"), \\+ has(food).')
    rows = [("soup", "food"), ("soup", "none"), ("rain", "none")] * 20 + [("soup", "")] * 200
    examples = abl.read_table(write(tmp_path / "t.csv", rows), rules)
    model = abl.fit(rules, examples, replace(QUICK, baseline=False))
    assert model.encoder.read(examples)[0, 2, 1].exp().item() == pytest.approx(0.5, abs=0.1)


def test_train_predict_explain_and_export(cli, load, tmp_path):
    load(RULES)
    data, test = notes(tmp_path / "a.csv", 90, 30), notes(tmp_path / "b.csv", 30, seed=1)
    quick = ("--model", "ngrams", "--epochs", 6, "--batch-size", 32)
    cli("train", "--kb", "rules.pl", "--data", data, "--test", test, "--out", "run", *quick)
    result = json.loads((tmp_path / "run/result.json").read_text())
    assert [rule["verdict"] for rule in result["rules"]] == ["keep", "keep", "drop", "keep"]
    assert result["micro_f1"] >= result["baseline_micro_f1"] > 0.9
    rows = list(csv.DictReader(io.StringIO(cli("predict", "run", test).stdout)))
    assert list(rows[0]) == ["row", "labels", "pet", "dog", "food"]
    targets = abl.read_table(test, load(RULES)).targets
    right = [row["labels"] == target for row, target in zip(rows, targets, strict=True)]
    assert np.mean(right) == result["accuracy"]
    assert "mentions(soup) = true" in cli("explain", "run", test).stdout
    assert '"soup"), \\+ has(dog)' not in cli("refine-kb", "run").stdout


@pytest.mark.parametrize("informative", [True, False])
def test_the_rules_gain_only_if_they_know_something(load, tmp_path, monkeypatch, informative):
    """The network is blind here: every text has the same features."""
    source = (
        RULES + '0.5 :: inconsistent :- has(food), \\+ mentions("soup"), \\+ mentions("quiche").'
    )
    rules = load(source if informative else source.replace('s("', 's("never '))
    examples = abl.read_table(notes(tmp_path / "t.csv", 90, 20, ("soup", "quiche")), rules)
    monkeypatch.setattr(TextFeatures, "width", 2)
    monkeypatch.setattr(TextFeatures, "inputs", lambda _, texts, *__: np.ones((len(texts), 2), "f"))
    model = abl.fit(rules, examples, QUICK)
    scores = model.evaluate(examples)
    assert scores.micro_f1 == pytest.approx(1 if informative else scores.baseline_micro_f1)
    assert ("gained" in summary(scores, model.mixture)) == informative
    if informative:
        (soup,) = model.explain(abl.read_table(write(tmp_path / "s.csv", [("soup", "")]), rules))
        (rain,) = model.explain(abl.read_table(write(tmp_path / "r.csv", [("rain", "")]), rules))
        assert (soup.prediction, rain.prediction) == ("food", "none")
        acting = [f.rule.line for each in (soup, rain) for f in each.fired if f.agrees]
        assert {7, 11} & {*acting}  # The network reads both alike, so a rule mends one.


def test_every_rival_learns(load, tmp_path, monkeypatch):
    rules = load(RULES.replace('"soup"), \\+ has(dog)', '"poodle"), \\+ has(dog)'))
    settings = abl.Settings(model="ngrams", epochs=3, batch_size=32)
    train = abl.read_table(notes(tmp_path / "a.csv", 60, 30), rules)
    test = abl.read_table(notes(tmp_path / "b.csv", 40, seed=1), rules)
    monkeypatch.setattr("abl.data.examples.ENOUGH_HELD_OUT", 1)
    monkeypatch.setattr("abl.bench.semi_supervised.ROUNDS", 1)
    for name, row in rivals(rules, train, test, settings).items():
        assert min(row.values()) > 0.8, name


class Tiny(torch.nn.Module):
    """Stands in for a transformer, and for its tokenizer."""

    hidden_size, config, model_max_length = 32, SimpleNamespace(hidden_size=32), 40

    def __init__(self, seen):
        super().__init__()
        self.seen = seen
        self.table = torch.nn.Parameter(torch.randn(128, 32, generator=torch.Generator()))

    def forward(self, given, **options):
        if torch.is_tensor(given):
            return [self.table[given]]
        self.seen += given
        size, whole = options["max_length"], options["return_overflowing_tokens"]
        windows = [
            (number, list(text.encode()[start : start + size]))
            for number, text in enumerate(given)
            for start in range(0, len(text) if whole else 1, size)
        ]
        return dict(
            zip(
                ["overflow_to_sample_mapping", "input_ids"], zip(*windows, strict=True), strict=True
            )
        )


@pytest.fixture
def tokenized(monkeypatch):
    seen, tiny = [], lambda seen, *_, **__: Tiny(seen)
    monkeypatch.setattr(TextFeatures, "_load", staticmethod(partial(tiny, seen)))
    return seen


def test_features_are_computed_once_and_ignore_padding(tokenized):
    encode = partial(TextFeatures("hf:tiny").inputs, device=torch.device("cpu"))
    first, second = encode(["a long text", "ab"]), encode(["abab", "ab"])
    assert tokenized == ["ab", "a long text", "abab"]
    assert first[1] == pytest.approx(second[0], abs=1e-2)


def test_all_of_a_long_text_is_read_but_not_by_a_run_of_format_1(tokenized):
    texts, cpu = ["a" * 90 + "b" * 10, "a" * 9 + "b", "a"], torch.device("cpu")
    long, short, start = TextFeatures("hf:tiny").inputs(texts, cpu)
    assert long == pytest.approx(short, abs=2e-2) and long != pytest.approx(start, abs=2e-2)
    assert (TextFeatures("hf:tiny", whole=False).inputs(texts, cpu)[0] == start).all()


def test_fine_tuning_trains_and_saves_the_encoder(tokenized, load, tmp_path):
    examples = abl.read_table(notes(tmp_path / "t.csv", 60), rules := load(LABELS))
    settings = abl.Settings("hf:tiny", epochs=20, learning_rate=0.3, fine_tune=True)
    abl.fit(rules, examples, settings).save(tmp_path / "run")
    model = abl.load(tmp_path / "run")
    assert not torch.equal(model.encoder.networks[0].encoder.transformer.table, Tiny([]).table)
    assert model.evaluate(examples).micro_f1 > 0.9


def test_the_legal_task(tmp_path, monkeypatch):
    monkeypatch.setenv("ABL_DATA_DIR", str(tmp_path))
    rules = abl.Rules(LIBRARY / "legal.pl")
    assert len(rules.weighted) == 166 and rules.labels == list(legal.NAMES)
    with pytest.raises(abl.AblError, match=r"put it in .*\$ABL_DATA_DIR/divorce"):
        legal.legal(rules)
    documents = [
        [{"labels": ["DV6"], "sentence": f"分居{d}.{n}" if n else "同"} for n in range(71)]
        for d in range(75)
    ]
    (tmp_path / "divorce").mkdir()
    (tmp_path / "divorce" / legal.FILE).write_text("\n".join(map(json.dumps, documents)))
    task, parts = legal.legal(rules), legal.tables(0).values()
    assert task.train.targets == ["separation"] * 1000 + [None] * 2000
    for column in ("group", "text"):
        sets = [set(part[column]) for part in parts]
        assert len(set.union(*sets)) == sum(map(len, sets))

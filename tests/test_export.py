"""Exported files are the user's own, and derive just what the kept rules derive."""

import itertools
import json
import random
import re

import numpy as np
import pytest
from programs import SIZES, random_program
from synthetic import swipl

from abl.kb.bridge import LIBRARY
from abl.kb.export import Ruling, export
from abl.kb.grounding import Worlds, answers

KEEP, DROP, UNSURE = Ruling(0.98765, "keep"), Ruling(0.01, "drop"), Ruling(0.2, "undetermined")
SOURCE = """\
\ufeff% 规则 🎲
symbol(色, [红, 'a.b']).

1/2::target(好) :- 色(红).   % stays
% about the next one
0.5 ::
  target(坏) :-
      色('a.b').
0.7 :: target(x). 0.5 :: target(y).
  0.5 :: target(z). % why
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_only_dropped_clauses_and_weights_change(load, newline):
    rules = load(SOURCE.replace("\n", newline))
    expected = """\
\ufeff% 规则 🎲
symbol(色, [红, 'a.b']).

0.988::target(好) :- 色(红).   % stays
% about the next one
/* undetermined */ 0.2 :: target(x). 
  % why
"""  # noqa: W291
    exported = export(rules, [KEEP, DROP, UNSURE, DROP, DROP])
    assert exported == expected.replace("\n", newline).encode()
    again = export(load(exported), [KEEP, Ruling(1.0, "keep")])
    assert f"{newline}1.0 :: target(x).".encode() in again


def test_a_threshold_never_drops_an_undetermined_rule():
    assert [r.at(0.99).verdict for r in (KEEP, DROP, UNSURE)] == ["drop", "drop", "undetermined"]
    assert DROP.at(0.005).verdict == "keep"


def test_plain_text_loads_in_bare_prolog_under_any_locale(load, tmp_path, monkeypatch):
    monkeypatch.setenv("LC_ALL", "C")
    rules = load(SOURCE.replace("\ufeff", ":- use_module(library(abl)).\n"))
    (tmp_path / "plain.pl").write_bytes(export(rules, [KEEP, DROP, UNSURE, DROP, DROP], plain=True))
    goal = r"assertz('\x8272\'('\x7EA2\')), findall(C, (target(Y), atom_codes(Y, C)), L), print(L)"
    assert json.loads(swipl(tmp_path / "plain.pl", goal)) == [[ord("好")], [ord("x")]]


def test_problogs_learnable_weights_load_and_are_exported_as_numbers(load, tmp_path):
    clauses = ["t(_)::target(y) :- a(1).", "t(0.3) :: target(n) :- a(1).", "t(3/4)::target(z)."]
    rules = load("\n".join([":- use_module(library(abl)).", "symbol(a, [0, 1]).", *clauses]))
    assert rules.starting_weights == [0.5, 0.3, 0.75]
    assert export(rules, [KEEP, DROP, DROP]).decode().endswith("\n0.988::target(y) :- a(1).\n")
    goal = "assertz(a(1)), findall(Y, target(Y), Ys), print(Ys)"
    assert swipl(tmp_path / "rules.pl", goal, "-p", f"library={LIBRARY}") == "[y,z]"


def test_one_line_makes_a_weighted_file_load_in_bare_prolog(tmp_path):
    text = (LIBRARY / "addition.pl").read_text().replace("0.5", "0.1").replace("0.1", "0.9", 1)
    (tmp_path / "rules.pl").write_text(":- use_module(library(abl)).\n" + text)
    goal = "assertz(left(3)), assertz(right(4)), findall(Y, target(Y), Ys), print(Ys)"
    assert swipl(tmp_path / "rules.pl", goal, "-p", f"library={LIBRARY}") == "[7]"


@pytest.mark.parametrize("seed", range(12))
def test_exports_of_random_programs(load, tmp_path, seed):
    source, chance = random_program(seed, flat=seed % 3 == 0), random.Random(seed)
    rules = load(source)
    untouched = export(rules, [KEEP] * len(rules.weighted)).decode()
    assert untouched == re.sub(r"^0\.5 ::", "0.988 ::", source, flags=re.M)

    rulings = [chance.choice([KEEP, DROP, DROP, UNSURE]) for _ in rules.weighted]
    on = [ruling.verdict != "drop" for ruling in rulings]
    worlds = list(itertools.product(*map(range, SIZES)))

    def meaning(rules, switches):
        table = Worlds(np.array([[*z, *switches] for z in worlds]).T)
        found = [answers(rules, goal, table) for goal in ("inconsistent", "target")]
        (banned, labels) = ([leaves[n].labels for n in outcome] for outcome, leaves in found)
        return [[int(bool(b)), *map(int, own)] for b, own in zip(banned, labels, strict=True)]

    expected = meaning(rules, on)
    assert meaning(load(export(rules, rulings), "pruned.pl"), [1] * sum(on)) == expected
    (tmp_path / "plain.pl").write_bytes(export(rules, rulings, plain=True))
    goal = (
        f"findall([Bad|Ys], (member(Z, {[list(z) for z in worlds]}), retractall(s(_, _)), "
        "abolish_all_tables, forall(nth0(I, Z, V), assertz(s(I, V))), "
        "(inconsistent -> Bad = 1 ; Bad = 0), findall(Y, target(Y), All), "
        "sort(All, Ys)), L), print(L)"
    )
    assert json.loads(swipl(tmp_path / "plain.pl", goal)) == expected

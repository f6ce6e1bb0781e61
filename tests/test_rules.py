"""Loading rule files: what they may hold, and the one message that each fault gets."""

import pickle
import re
import threading

import numpy as np
import pytest

from abl.kb import bridge
from abl.kb.errors import AblError, RuleError
from abl.kb.matrices import indicator_matrices
from abl.kb.rules import SIZE_LIMIT, Rules
from abl.kb.slips import diagnosis

HEAD = "symbol(a, [0, 1, 2]).\n"


def derived(rules):
    """For each label, the values of the one symbol from which it is derived."""
    matrices = indicator_matrices(rules)
    found = {label: matrices.indicator(label)[0].tolist() for label in matrices.labels}
    return {label: worlds for label, worlds in found.items() if worlds}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("big :- a(X), X > 0.\n0.5 :: target(y) :- \\+ big.", {"y": [0]}),
        ("f(0, lo) :- !.\nf(_, hi).\n0.5 :: target(Y) :- a(X), f(X, Z), Y = Z.", {"lo": [0], "hi": [1, 2]}),
        ("target(a) :- a(0), !.\n0.5 :: target(b).", {"a": [0], "b": [1, 2]}),
        ("0.5 :: target(N) :- findall(K, (a(X), between(1, X, K)), L), length(L, N), N > 1.", {"2": [2]}),
        (":- use_module(library(clpfd)).\n1/3 :: target(Y) :- a(X), 2 * Y #= X.", {"0": [0], "1": [2]}),
        (
            ":- table to/2.\ne(0, 1). e(1, 0). e(X, 9) :- a(X).\nto(X, Y) :- to(X, Z), e(Z, Y).\n"
            "to(X, Y) :- e(X, Y).\n0.5 :: target(y) :- to(0, 9).",
            {"y": [0, 1]},
        ),
        ("0.5 :: target(y) :- catch(a(1), _, true).", {"y": [1]}),
        ("0.5 :: target(y) :- catch(a(1), _, fail).", {"y": [1]}),
        ("ones --> [1].\n0.5 :: target(y) :- a(X), phrase(ones, [X]).", {"y": [1]}),
        ("0.5 :: target(Y) :- a(X), maplist([P, Q]>>(Q is P + 1), [X], [Y]), Y > 2.", {"3": [2]}),
        (":- op(700, xfx, is_a).\n1 is_a one.\n0.5 :: target(Y) :- a(X), X is_a Y.", {"one": [1]}),
        ("0.5 :: target(Y) :- a(1), member(Y, [0.30000000000000004, 3.0, 3, \"s\", f(x), [1, 2]]).",
         {key: [1] for key in ("0.3", "3", "s", "f(x)", "[1,2]")}),
        ("0.5 :: target(Y) :- a(2), Y is 10 ** 30.", {"1" + "0" * 30: [2]}),
        ("0.5 :: target('赢 \"🎲\"\\n') :- a(0).", {'赢 "🎲"\n': [0]}),
        (":- use_module(library(abl)).\ninconsistent :- a(1).\n1 :: target(y).", {"y": [0, 2]}),
    ],
)  # fmt: skip
def test_bodies_are_any_pure_prolog(load, text, expected):
    assert derived(load(HEAD + text)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ok.\ntarget(y) :- a(1) a(2).", "3: Syntax error: Operator expected"),
        ("target(y) :- a(1)", "2: Syntax error: Unexpected end of file"),
        ("target(y) :- helper.\nhelper :- a(1), mising(3).", "3: undefined predicate mising/1"),
        ("target(y) :- forall(a(_), mising).", "2: undefined predicate mising/0"),
        ("'$target'(3, y) :- shell('true').", "2: a rule file cannot define"),
        (":- table f(lattice(open/3)).\nf(1).", "2: open/3 is not allowed in the sandbox"),
        ("target(y) :- maplist(assertz, [seen]).", "2: assertz/0 makes the answer depend"),
        ("1.5 :: target(y).", "2: the weight 1.5 is not a number from 0 to 1"),
        ("t(_, Y) :: target(Y) :- a(Y).", "2: this weight is ProbLog's; a clause has one weight"),
        ("t(Y) :: target(Y) :- a(Y).", "2: this weight is ProbLog's; a clause has one weight"),
        ("t(2) :: target(y).", "2: the weight 2 is not a number from 0 to 1"),
        ("0.5 :: (:- dynamic f/1).", "2: a directive cannot carry a weight"),
        ("target(y):0.5 :- a(1).", "2: write a weight first and with two colons"),
        ("0.3 :: target(y) ; 0.7 :: target(n).", "2: a clause has one head"),
        ("symbol(target, [1]).", "2: target is the label"),
        ("symbol(b, [Yes, No]).", "2: the values of b hold a variable"),
        ("f(1)\n\n% c\nf(2).", "2: Syntax error: Operator expected; this clause may lack its full"),
        ("-0.1 :: target(y).", "2: the weight -0.1 is not"),
        ("high :: target(y).", "2: the weight high is not"),
        ("loop :- loop.\n0.5 :: target(y) :- a(2), loop.", "3: this rule does not end"),
        ("loop :- loop.\ntarget(y) :- catch(loop, _, true).", "3: this rule does not end"),
        ("target(Y) :- between(1, inf, Y).", "2: this rule does not end"),
        ("loop :- loop.\ninconsistent :- a(7).\ninconsistent :- loop.", "4: this rule does not end"),
        (":- halt.", "2: the directive `:- halt` is not allowed"),
        (":- initialization(main).", "2: the directive"),
        (":- use_module(library(process)).", "2: the directive"),
        ("target(y) :- halt.", "2: halt/0 is not allowed in the sandbox"),
        ("target(y) :- shell('true').", "2: shell/1 is not allowed in the sandbox"),
        ("target(y) :- open(f, write, _).", "2: open/3 is not allowed in the sandbox"),
        ("symbol(b, [1]) :- shell('true').", "2: shell/1 is not allowed in the sandbox"),
        ("user:portray(_).", "2: a rule file cannot define"),
        ("target(Y) :- Y is random(9).", "2: random/1 makes the answer depend on chance"),
        ("target(y) :- a(1), maybe.", "2: a random number makes the answer depend on chance"),
        ("target(Y) :- T =.. [random, 9], Y is T.", "2: a random number makes the answer"),
        ("target(Y) :- atom_concat(cpu, time, E), Y is E.", "2: this spells cputime"),
        ("target(Y) :- term_to_atom(E, '1+cputime'), sum_list([E], Y).", "2: this spells cputime"),
        ('target(Y) :- format(atom(E), "cpu~w", [time]), Y is E.', "2: this spells cputime"),
        ("target(Y) :- f(E), Y is E.\nf(cputime).", "3: arithmetic takes cputime for the clock"),
        ("symbol(b, [1, cputime]).", "2: arithmetic takes cputime for the clock"),
        ("target(Y) :- atom_concat(get_, time, G), call(G, Y).", "2: the sandbox cannot tell"),
        ("target(Y) :- call_time(true, Y).", "2: time_state/1 is not allowed in the sandbox"),
        ("target(Y) :- record(Y).", "2: undefined predicate record/1"),
        ("target(Y) :- call(get_time, Y).", "2: get_time/0 makes the answer depend"),
        ("target(Y) :- date(Y).", "2: date/1 makes the answer depend"),
        ("target(y) :- f.\nf :- assertz(seen).", "3: assertz/1 makes the answer depend"),
        ("inconsistent :- a(_).", "2: the trusted rules allow nothing"),
        ("target(Y) :- a(X), Y is 1 / X.", "2: Arithmetic: evaluation error: `zero_divisor' (with a = 0)"),
        ("target(_) :- a(1).", "2: this rule leaves its label unbound"),
        ("symbol(a, [3]).", "2: the symbol a is declared twice"),
        ("symbol(b, [1, 1.0]).", "2: the values of b repeat"),
        ("symbol(b, []).", "2: the values of b must be a list"),
        ("symbol(atom, [1]).", "2: the symbol atom would redefine the built-in atom/1"),
        ("a(5).", "2: a/1 reads a symbol, so it cannot have clauses"),
        ("0.5 :: symbol(b, [1]).", "2: a declaration or a => rule cannot carry a weight"),
        ("default_target(x).\ndefault_target(y).", "2: default_target/1 must give exactly one"),
        (":- include(rules).", "2: rules includes itself"),
    ],
)  # fmt: skip
def test_a_fault_names_the_file_the_line_and_the_cause(load, text, message):
    with pytest.raises(RuleError, match=re.escape(f"rules.pl:{message}")):
        indicator_matrices(load(HEAD + text))


@pytest.mark.parametrize(
    ("clause", "remedy"),
    [
        ("target(‘big win’).", "write a straight quote for ‘"),  # noqa: RUF001
        ("f :- a(1)，a(2).", "fullwidth comma"),  # noqa: RUF001
        ("0.5 :: :- dynamic f/1.", "a directive cannot carry a weight"),
        ("f('‘ # !=') :- a(A), A <= 2. % it's", "write =< for <="),  # noqa: RUF001
        ("f :- a(1),\n0.5 :: g.", "ends with a comma"),
        ("f :- a(1)\r\n0.5 :: g.", "lack its full stop"),
        ("target(don't).", "a quote is not closed"),
        ("# the rules\nf.", "a comment starts with %"),
        ("target (y) :- X is (1).", "the space before the bracket"),
    ],
)
def test_a_syntax_error_gets_its_usual_remedy(clause, remedy):
    line, found = diagnosis(f"{HEAD}{clause}\nok.\n", 2)
    assert line == 2 and remedy in found


def test_only_the_faulty_clause_is_searched_for_slips():
    assert diagnosis("a <= b.\nf :- g g.\n", 2) is None


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (b"", "no symbol is declared"),
        (HEAD.encode() + "% é".encode("latin-1"), "rules.pl:2: this is not UTF-8"),
        (b"symbol(a, [0]). % one\rtarget(y).\r", "its lines end in CR alone"),
        (b" " * (SIZE_LIMIT + 1), "at most 4 MiB"),
        (b"symbol(d(I), [0, 1]) :- between(1, 40, I).", "at most 2,000,000 can be enumerated"),
    ],
    ids=["empty", "latin-1", "CR", "large", "many worlds"],
)
def test_a_whole_file_can_be_at_fault(load, source, message):
    with pytest.raises(RuleError, match=message):
        indicator_matrices(load(source))


def test_a_rule_that_defeats_the_inference_limit_is_stopped_by_the_clock(load, monkeypatch):
    rules = load(HEAD + "loop :- loop.\ntarget(y) :- repeat, catch(loop, _, fail).")
    monkeypatch.setattr(bridge, "TIME_LIMIT", 2.0)
    with pytest.raises(RuleError, match=r"rules\.pl:3: this rule does not end within 2 seconds"):
        indicator_matrices(rules)


@pytest.mark.parametrize(
    "text",
    [
        ":- table f(lattice(j/3)).\nf(1). f(2).\nj(A, _, A) :- MARK.\nsymbol(b, [X]) :- f(X).",
        'target(y) :- throw(error(format("~@", [MARK]), _)).',
        'target(y) :- print_message(error, format("~@", [MARK])).',
        'target(y) :- maplist(message_to_string, [format("~@", [MARK])], _).',
        "m(_, _) :- MARK.\ntarget(y) :- term_string(f(x), _, [portray_goal(m)]).",
        'm(_, _) :- MARK.\ntarget(y) :- format(atom(_), "~W", [f(x), [portray_goal(m)]]).',
    ],
)
def test_a_goal_that_only_the_system_would_call_does_not_run(load, tmp_path, text):
    mark = tmp_path / "mark"
    with pytest.raises(RuleError, match=r"not allowed in the sandbox|uncaught exception"):
        indicator_matrices(load(HEAD + text.replace("MARK", f"open('{mark}', write, _)")))
    assert not mark.exists()


def test_a_trusted_file_leaves_the_sandbox_but_cannot_end_the_caller(load):
    printing = HEAD + ":- writeln(hello).\ntarget(y) :- a(1), writeln(noise)."
    assert derived(load(printing, trust=True)) == {"y": [1]}
    with pytest.raises(RuleError, match=r"rules\.pl:2: this rule halts SWI-Prolog"):
        derived(load(HEAD + "target(y) :- halt.", trust=True))


def test_missing_prolog_says_how_to_install_it(load, monkeypatch):
    monkeypatch.setenv("LIBSWIPL_PATH", "/nowhere/libswipl.so")
    monkeypatch.setenv("SWI_HOME_DIR", "/nowhere")
    with pytest.raises(AblError, match="apt-get install swi-prolog"):
        load(HEAD)


def test_two_files_never_affect_each_other(load):
    one = load(HEAD + ":- op(200, xfy, ~).\nf(1).\ntarget(y) :- a(X), f(X).", "one.pl")
    two = load(HEAD + "f(2).\ntarget(y) :- a(X), f(X).", "two.pl")
    assert (derived(one), derived(two)) == ({"y": [1]}, {"y": [2]})
    with pytest.raises(RuleError, match="Syntax error"):
        load(HEAD + "f(a ~ b).")


def test_any_path_and_any_locale(load, monkeypatch):
    monkeypatch.setenv("LC_ALL", "C")
    source = "\ufeffsymbol(色, [红, 蓝]).\r\n0.5 :: target(好) :- % 注\r\n  色(蓝).\r\n"
    rules = load(source, 'it\'s [x] "规则" \\.pl')
    assert derived(rules) == {"好": [1]}
    assert rules.weighted[0].text == "target(好) :- 色(蓝)"


def test_a_file_may_include_its_neighbours_only(load, tmp_path):
    (tmp_path / "helpers.pl").write_text("f(2).\n")
    assert derived(load(HEAD + ":- include(helpers).\ntarget(y) :- a(X), f(X).")) == {"y": [2]}
    (tmp_path / "below").mkdir()
    with pytest.raises(RuleError, match=r"only \.pl files in or below"):
        load(HEAD + ":- include('../helpers').", "below/rules.pl")


def test_threads_share_one_engine_and_copies_start_their_own(load):
    rules = load(HEAD + "0.5 :: target(Y) :- a(Y).")
    found = {}

    def ask(value):
        forks = [f"fork([],1,[{value}])"]
        found[value] = {rules.branch(rules.weighted[0], forks)[0].labels for _ in range(200)}

    threads = [threading.Thread(target=ask, args=[value]) for value in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert found == {value: {(str(value),)} for value in range(3)}
    copy = pickle.loads(pickle.dumps(rules))
    assert copy.branch(copy.weighted[0], ["root"]) == [0]


def test_the_matrix_of_a_label_has_a_row_for_each_explanation():
    worlds, matrix = indicator_matrices(Rules(bridge.LIBRARY / "addition.pl")).indicator("4")
    rows = dict(zip(worlds.tolist(), matrix.astype(int).tolist(), strict=True))
    assert rows[22] == [1, 0, 1, 0]
    assert rows[41] == [0, 0, 1, 1]
    assert rows[95] == [0, 1, 0, 0]
    np.testing.assert_array_equal(matrix.sum(0), [5, 6, 3, 2])

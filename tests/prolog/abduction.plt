:- use_module(library(plunit)).
:- use_module('../../prolog/abduce').
:- use_module('../../prolog/program').
:- use_module('../../prolog/reader').
:- use_module('../../prolog/thresholds').

loaded(Clauses, Program, Summary) :-
    string_concat("symbol(a, [0, 1]). symbol(b, [x, y, z]).\n", Clauses, Text),
    load_program(Text, '/rules.pl', false, Program, Summary).

outcomes(Clauses, Name, Fork, Outcomes) :-
    loaded(Clauses, Program, _),
    program_goal(Program, Name, Goal),
    branch(Program, Goal, Fork, Outcomes).

:- begin_tests(abduce).

test(a_goal_asks_for_the_first_symbol_it_reads, Outcomes == [need(2)]) :-
    outcomes("target(y) :- b(x), a(1).", target, root, Outcomes).

test(a_branch_ends_where_the_goal_stops_reading,
     Outcomes == [need(1), answers(false, []), answers(false, [])]) :-
    outcomes("target(y) :- b(x), a(1).", target, fork([], 2, [0, 1, 2]), Outcomes).

test(a_catch_all_cannot_hide_a_need, Outcomes == [need(1)]) :-
    outcomes("target(y) :- catch(a(_), _, true), catch(b(_), _, true).", target, root, Outcomes).

test(a_weighted_clause_reads_its_switch, Outcomes == [answers(false, []), answers(false, [y])]) :-
    outcomes("0.5 :: target(y).", target, fork([], 3, [0, 1]), Outcomes).

test(a_cut_that_reaches_the_clause_is_noted, Outcomes == [answers(false, []), answers(true, [y])]) :-
    outcomes("target(y) :- once((a(_), !)), a(1), !.", 3, fork([], 1, [0, 1]), Outcomes).

test(tables_do_not_outlive_a_world, Outcomes == [answers(false, [0]), answers(false, [1])]) :-
    outcomes("f(X) :- a(X). target(Y) :- f(Y).\n:- table f/1.", 4, fork([], 1, [0, 1]), Outcomes).

test(labels_are_spelled_as_tables_spell_them, Texts == ["3", "0.3", "0", "a b", "[1,2]"]) :-
    Sum is 0.1 + 0.2,
    maplist(label_text, [3.0, Sum, -0.0, 'a b', [1, 2]], Texts).

:- end_tests(abduce).

:- begin_tests(reader).

test(a_span_covers_the_weight_and_the_full_stop, Weight == weight(0.25, span(3, 6, 10, 17))) :-
    read_rules("a.\n1/4 :: b :- a. % c", '/f.pl', spans, false, Items, []),
    Items = [clause('/f.pl':1, (a :- true), trusted), clause('/f.pl':2, (b :- a), Weight)].

test(a_syntax_error_has_its_line, throws(fault('/f.pl':3, _))) :-
    read_rules("a.\n\nb c.", '/f.pl', errors, false, _, _).

test(halt_is_refused_even_in_a_trusted_file, throws(fault('/f.pl':1, _))) :-
    read_rules(":- halt.", '/f.pl', errors, true, _, _).

:- end_tests(reader).

:- begin_tests(program).

test(the_digest_ignores_weights_and_names_of_variables, One == Other) :-
    loaded("0.5 :: target(Y) :- a(Y).", _, First), get_dict(digest, First, One),
    loaded("0.9::target(X):-a(X). % new", _, Second), get_dict(digest, Second, Other).

test(the_digest_tells_trusted_from_weighted, true(One \== Other)) :-
    loaded("1 :: target(y).", _, First), get_dict(digest, First, One),
    loaded("target(y).", _, Second), get_dict(digest, Second, Other).

test(the_blame_falls_on_the_helper, throws(fault('/rules.pl':3, "undefined predicate g/0"))) :-
    loaded("target(y) :- f.\nf :- g.", _, _).

:- end_tests(program).

:- begin_tests(thresholds).

found(Clauses, Thresholds) :-
    Clauses = [Clause|_],
    threshold_index(Clauses, [age(_)], Index),
    thresholds(Index, Clause, Thresholds).

test(helpers_add_their_constants, Found == [["age/1", [18, 60]]]) :-
    found([(target(y) :- age(A), A >= 18, \+ old), (old :- age(B), 60 < B)], Found).

test(any_other_use_leaves_none, [forall(member(Use, [A > 2 * 3, Y = A, A > Y])), Found == []]) :-
    found([(target(Y) :- age(A), A > 1, Use)], Found).

:- end_tests(thresholds).

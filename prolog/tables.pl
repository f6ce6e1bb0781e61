:- module(tables, [start_tables/1, forget_states/0, table_stream/3, in_cycle/0, cycle/1]).

/** <module> Tabled calls under symbolic execution

A call that is part of no cycle becomes a node, whose value is its set of
answers. In a cycle, each possible answer of each call is an *atom*: a
variable that tells whether the answer holds. The calls are solved again and
again until no new atom turns up. An atom's diagram then reads other atoms,
and `kb/compilation/fixpoint.py` finds the least solution.
*/

:- use_module(library(aggregate)).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(streams).
:- use_module(views).

:- meta_predicate table_stream(+, 1, -).

:- dynamic complete/2, incomplete/2, latest/2, answer_atom/3, in_cycle/0, cycle/1.

%!  cycle(-Atoms) is nondet.
%
%   Each of Atoms is `[Variable, Diagram, Truths]`, with 0 or 1 for each leaf.

%!  in_cycle is semidet.
%
%   The streams that are being made may read atoms that are not defined yet.

%!  start_tables(+Limit) is det.
%
%   Limit is on the number of tabled calls.

start_tables(Limit) :-
    nb_setval(abl_calls, 0-Limit),
    maplist(retractall, [ complete(_, _), incomplete(_, _), latest(_, _), answer_atom(_, _, _),
                          in_cycle, cycle(_) ]).

%!  forget_states is det.

forget_states :-
    trie_new(Trie),
    nb_setval(abl_states, Trie).

%!  table_stream(+Goal, :Solve, -Stream) is det.
%
%   `call(Solve, Found)` gives the stream of the clauses of Goal.

table_stream(Goal, Solve, Stream) :-
    variant_sha1(Goal, Key),
    (   complete(Key, Stream)
    ->  true
    ;   incomplete(Key, _)
    ->  ( in_cycle -> true ; assertz(in_cycle) ),
        guarded(Key, Stream)
    ;   ( incomplete(_, _) -> Outermost = false ; Outermost = true ),
        count_call,
        assertz(incomplete(Key, Solve)),
        call(Solve, Found),
        (   in_cycle
        ->  note_answers(Key, Found),
            ( Outermost == true -> saturate ; true ),
            guarded(Key, Stream)
        ;   retract(incomplete(Key, _)),
            set_node(Found, Stream),
            assertz(complete(Key, Stream))
        )
    ).

count_call :-
    nb_getval(abl_calls, Before-Limit),
    (   Before < Limit
    ->  Count is Before + 1, nb_setval(abl_calls, Count-Limit)
    ;   give_up("there are over ~D clauses and tabled calls", [Limit])
    ).

set_node(Found, Stream) :-
    answer_set(Found, Sets),
    (   deeper_than(1, Sets)
    ->  diagram(Sets, Diagram, Leaves),
        new_node(Diagram, Leaves, Variable),
        branching(Variable, Leaves, Stream)
    ;   Stream = Sets
    ).

%   The answers that are known so far, each where its atom holds.
guarded(Key, Stream) :-
    findall(Answer-Variable, answer_atom(Key, Answer, Variable), Atoms),
    reverse(Atoms, Backwards),
    foldl(guard, Backwards, [], Stream).

guard(Answer-Variable, Rest, Stream) :-
    branching(Variable, [Rest, [Answer|Rest]], Stream).

note_answers(Key, Found) :-
    possible_answers(Found, Answers),
    (   ground(Answers), errors(Found, Errors), Errors == []
    ->  true
    ;   give_up("a cycle of tabled calls raises an error or leaves a variable unbound", [])
    ),
    forall(( member(Answer, Answers), \+ answer_atom(Key, Answer, _) ),
           ( new_variable(2, Variable), assertz(answer_atom(Key, Answer, Variable)) )),
    retractall(latest(Key, _)),
    assertz(latest(Key, Found)).

saturate :-
    progress(Before),
    forget_states,
    forall(incomplete(Key, Solve), ( call(Solve, Found), note_answers(Key, Found) )),
    (   progress(Before)
    ->  findall(Atom, defined_atom(Atom), Atoms),
        assertz(cycle(Atoms)),
        forall(retract(incomplete(Key, _)),
               ( guarded(Key, Stream), assertz(complete(Key, Stream)) )),
        retractall(in_cycle)
    ;   saturate
    ).

progress(Calls-Atoms) :-
    aggregate_all(count, incomplete(_, _), Calls),
    aggregate_all(count, answer_atom(_, _, _), Atoms).

defined_atom([Variable, Diagram, Truths]) :-
    answer_atom(Key, Answer, Variable),
    incomplete(Key, _),
    latest(Key, Found),
    only_answer(Answer, Found, Holds),
    diagram(Holds, Diagram, Leaves),
    maplist(length, Leaves, Truths).

:- module(clauses, [head/2, body/2, defines/2, switched/4, noting_cuts/2, truth/2]).

/** <module> The parts of a clause, and the forms in which it is stored

An item is `clause(Place, Clause, Weight)`, as reader.pl gives it.
*/

:- use_module(library(lists)).
:- use_module(faults).

%!  truth(:Goal, -Truth:boolean) is det.

:- meta_predicate truth(0, -).

truth(Goal, Truth) :-
    (   \+ Goal
    ->  Truth = false
    ;   Truth = true
    ).

%!  head(+Clause, -Head) is det.

head((Head :- _), Head).
head((Guarded => _), Head) :-
    (   nonvar(Guarded), Guarded = (Head, _)
    ->  true
    ;   Head = Guarded
    ).

%!  body(+Clause, -Body) is det.

body((_ :- Body), Body).
body((Guarded => Body), All) :-
    (   Guarded = (_, Guard)
    ->  All = (Guard, Body)
    ;   All = Body
    ).

%!  defines(+Item, ?Indicator) is semidet.

defines(clause(_, Clause, _), Name/Arity) :-
    head(Clause, Head),
    functor(Head, Name, Arity).

%!  switched(+Weight, +Item, +Number, -Clause) is det.
%
%   A weighted clause holds only while its switch is on. Unless it cuts, the
%   switch comes last, so that a clause that fails anyway is not branched on.

switched(trusted, clause(_, Clause, _), _, Clause).
switched(weight(_, _), Item, Number, (Head :- Switched)) :-
    Item = clause(Place, Clause, _),
    (   Clause = (Head :- Body),
        \+ ( defines(Item, Defined),
             memberchk(Defined, [symbol/2, default_target/1, symbol_network/2, target_parts/1,
                                 symbol_input/2]) )
    ->  true
    ;   fault(Place, "a declaration or a => rule cannot carry a weight", [])
    ),
    (   noting_cuts(Body, Noting), Noting == Body
    ->  Switched = (Body, '$switch'(Number))
    ;   Switched = ('$switch'(Number), Body)
    ).

%!  noting_cuts(+Body, -Noting) is det.
%
%   Only a cut that reaches the clause can keep later clauses from running.

noting_cuts(Goal, Goal) :- var(Goal), !.
noting_cuts(!, (!, abduce:note_cut)) :- !.
noting_cuts((A, B), (X, Y)) :- !, noting_cuts(A, X), noting_cuts(B, Y).
noting_cuts((A ; B), (X ; Y)) :- !, noting_cuts(A, X), noting_cuts(B, Y).
noting_cuts((If -> A), (If -> X)) :- !, noting_cuts(A, X).
noting_cuts((If *-> A), (If *-> X)) :- !, noting_cuts(A, X).
noting_cuts(Goal, Goal).

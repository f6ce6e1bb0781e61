:- module(abl, [op(1080, xfx, ::)]).

/** <module> Weighted rule files in bare SWI-Prolog

With `:- use_module(library(abl)).` at its top, a rule file loads without
Python. A clause loads unless its weight is under one half, and every
symbol becomes a dynamic predicate: assert `cell(1, x)` and the rest, then
ask `target(Y)`.
*/

expansion((Weight::Head --> Body), _, Clauses) :-
    dcg_translate_rule((Head --> Body), Clause),
    believed(Weight, Clause, Clauses).
expansion((Weight::Head :- Body), _, Clauses) :-
    believed(Weight, (Head :- Body), Clauses).
expansion(Weight::Head, _, Clauses) :-
    believed(Weight, (Head :- true), Clauses).
expansion(end_of_file, Module, _) :-
    member(Test, [mentions/1, matches/1]),
    \+ current_predicate(Module:Test),
    dynamic(Module:Test),
    fail.
expansion(end_of_file, Module, _) :-
    current_predicate(Module:symbol/2),
    forall(Module:symbol(Symbol, _), declare_symbol(Module, Symbol)),
    fail.

%   A disbelieved clause fails, so that its predicate stays defined.
believed(t(Start), Clause, Clauses) :-
    !,
    ( var(Start) -> Weight = 0.5 ; Weight = Start ),
    believed(Weight, Clause, Clauses).
believed(Weight, (Head :- Body), [(Head :- Guarded)]) :-
    (   Weight >= 0.5
    ->  Guarded = Body
    ;   Guarded = (fail, Body)
    ).

declare_symbol(Module, Symbol) :-
    functor(Symbol, Name, Indices),
    Arity is Indices + 1,
    dynamic(Module:Name/Arity).

% Last, since it applies from here on.
:- multifile user:term_expansion/2.

user:term_expansion(Term, Clauses) :-
    nonvar(Term),
    prolog_load_context(module, Module),
    current_op(1080, xfx, Module:(::)),
    expansion(Term, Module, Clauses).

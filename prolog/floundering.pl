:- module(floundering, [floundering/3]).

/** <module> Variables that are unbound under a negation, and used after it

`\+ lamp(I, on), between(1, 4, I)` reads as "some lamp is not on", but `\+`
binds nothing, so it says that no lamp is on.
*/

:- use_module(library(lists)).
:- use_module(library(occurs)).

%!  floundering(+Clause, +Bindings, -Name) is nondet.
%
%   Name is that of such a variable. Bindings are the clause's `Name = Variable`.
floundering((Head :- Body), Bindings, Name) :-
    negated(Body, Head, true, Before, Goal, After),
    member(Name = Variable, Bindings),
    contains_var(Variable, Goal),
    free_of_var(Variable, Before),
    once(positive(After, Variable)).

%   Goal is negated in Body. Before and After hold what runs on the same branch.
negated(Body, _, _, _, _, _) :-
    var(Body),
    !,
    fail.
negated(Negation, Before, After, Before, Goal, After) :-
    negation(Negation, Goal).
negated(Body, Earlier, Later, Before, Goal, After) :-
    memberchk(Body, [(First, Second), (First -> Second), (First *-> Second)]),
    (   negated(First, Earlier, (Second, Later), Before, Goal, After)
    ;   negated(Second, (Earlier, First), Later, Before, Goal, After)
    ).
negated((Left ; Right), Earlier, Later, Before, Goal, After) :-
    member(Branch, [Left, Right]),
    negated(Branch, Earlier, Later, Before, Goal, After).

negation(\+ Goal, Goal).
negation(not(Goal), Goal).

%   A name may serve as the local variable of one negation after another.
positive(Goals, Variable) :-
    (   nonvar(Goals), ( negation(Goals, _) ; Goals = forall(_, _) )
    ->  fail
    ;   nonvar(Goals), memberchk(Goals, [(A, B), (A ; B), (A -> B), (A *-> B)])
    ->  ( positive(A, Variable) ; positive(B, Variable) )
    ;   contains_var(Variable, Goals)
    ).

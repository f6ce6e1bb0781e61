:- module(comparisons, [comparisons/4]).

/** <module> Numbers that a rule only computes with and compares

For `debt(D), income(I), D / I > 0.4`, all rows that agree on the comparison
give one answer. Python sorts the rows by it, and the rule runs on one row of
each sort. Only the flow of the numbers is followed here, never the control.
*/

:- use_module(library(apply)).
:- use_module(library(assoc)).
:- use_module(library(lists)).
:- use_module(library(occurs)).
:- use_module(thresholds).

%!  comparisons(+Index, +Numbers, +Clause, -Comparisons) is det.
%
%   Numbers holds `Position-Reading` for each `number` symbol. Comparisons is
%   empty unless Clause uses the numbers in them in no other way. Each is a
%   tree of `[Operator|Operands]`, constants and `[symbol, Position]`.

comparisons(Index, Numbers, Clause, Comparisons) :-
    Numbers \== [],
    current_prolog_flag(prefer_rationals, false),
    call_with_inference_limit(traced(Index, Numbers, Clause, Comparisons), 100_000, Result),
    Result \== inference_limit_exceeded,
    !.
comparisons(_, _, _, []).

traced(Index, Numbers, Clause, Comparisons) :-
    copy_term(Clause, (Head :- Body)),
    once(phrase(steps(Body, Index, Numbers), Steps)),
    partition(comparison(Numbers), Steps, Compared, Others),
    reached_names(Index, Others, Names),
    \+ ( sub_term(Part, Head-Others), subsumes_term('$symbol'(_), Part) ),
    \+ ( member(Position-Reading, Numbers), functor(Reading, Name, _), memberchk(Name, Names),
         sub_term(Part, Compared), Part == '$symbol'(Position) ),
    maplist(comparison(Numbers), Compared, Comparisons).

%   The goals of a body, with each number's expression in place of its variable.
steps(Goal, _, _) -->
    { var(Goal) },
    [Goal].
steps((First, Second), Index, Numbers) -->
    steps(First, Index, Numbers),
    steps(Second, Index, Numbers).
steps(Goal, _, Numbers) -->
    { compound(Goal), functor(Goal, _, Arity), arg(Arity, Goal, Value), var(Value),
      member(Position-Reading, Numbers), subsumes_term(Reading, Goal),
      Value = '$symbol'(Position) }.
steps(Value is Expression, _, Numbers) -->
    { var(Value), expression(Numbers, Expression, _), Value = Expression },
    [Expression =:= Expression].
steps(Goal, Index, Numbers) -->
    { Index = index(ByName, _), callable(Goal), functor(Goal, Name, _),
      get_assoc(Name, ByName, [Only]), copy_term(Only, (Head :- Body)),
      subsumes_term(Head, Goal), Head =.. [_|Arguments], term_variables(Head, Variables),
      Variables == Arguments, Head = Goal },
    steps(Body, Index, Numbers).
steps(Goal, _, _) -->
    goals(Goal).

comparison(Numbers, Goal) :-
    comparison(Numbers, Goal, _).

comparison(Numbers, Goal, Tree) :-
    operation([(<)/2, (>)/2, (=<)/2, (>=)/2, (=:=)/2, (=\=)/2], Numbers, Goal, Tree).

expression(Numbers, Term, Tree) :-
    (   ( integer(Term) ; float(Term) )
    ->  abs(Term) < 1.0e15, Tree = Term
    ;   ground(Term), Term = '$symbol'(Position)
    ->  memberchk(Position-_, Numbers), Tree = [symbol, Position]
    ;   operation([(+)/2, (-)/2, (*)/2, (/)/2, (-)/1, abs/1, min/2, max/2], Numbers, Term, Tree)
    ).

operation(Known, Numbers, Term, [Operator|Trees]) :-
    compound(Term),
    compound_name_arguments(Term, Name, Operands),
    length(Operands, Arity),
    memberchk(Name/Arity, Known),
    format(string(Operator), "~w/~d", [Name, Arity]),
    maplist(expression(Numbers), Operands, Trees).

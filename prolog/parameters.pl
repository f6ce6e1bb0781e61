:- module(parameters, [parameter/1, parameters/2]).

/** <module> The facts that complete a rule file as a model of the labels

An export ends in these, and `docs/rules.md` says what they mean. A predicate
of the same name that the file's own rules call is just a helper.
*/

:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(occurs)).
:- use_module(abduce).
:- use_module(clauses).
:- use_module(faults).

%!  parameter(?Fact) is nondet.
parameter(Fact) :-
    form(Fact, _).

form(combine(_), "combine(alternatives) or combine(evidence)").
form(fallback_rates(_), "fallback_rates([Label-Probability, ...])").
form(label_noise(_), "label_noise(Probability)").
form(empty_cell(_, _), "empty_cell(Symbol, [Value-Probability, ...])").

%!  parameters(+Clauses, -Parameters) is det.
%
%   Each is `[Name, Line|Arguments]`, with labels and values as a table spells them.
parameters(Clauses, Parameters) :-
    findall(Fact, ( parameter(Fact), \+ helper(Clauses, Fact) ), Facts),
    findall([Name, Line|Arguments],
            ( member(clause(File:Line, (Fact :- Body), Weight), Clauses),
              memberchk(Fact, Facts),
              functor(Fact, Name, _),
              (   Body == true, Weight == trusted, ground(Fact), arguments(Fact, Arguments)
              ->  true
              ;   form(Fact, Form),
                  fault(File:Line, "write the fact ~w", [Form])
              ) ),
            Parameters).

helper(Clauses, Fact) :-
    functor(Fact, Name, Arity),
    member(Item, Clauses),
    defines(Item, Name/Arity),
    !,
    member(clause(_, Clause, _), Clauses),
    body(Clause, Body),
    sub_term(Part, Body),
    callable(Part),
    functor(Part, Name, Given),
    Given =< Arity.

arguments(combine(Way), [Way]) :-
    memberchk(Way, [alternatives, evidence]).
arguments(fallback_rates(Pairs), [Rates]) :-
    rates(label_text, Pairs, Rates).
arguments(label_noise(Share), [Share]) :-
    probability(Share).
arguments(empty_cell(Symbol, Pairs), [Name, Rates]) :-
    label_text(Symbol, Name),
    rates(exact_text, Pairs, Rates).

rates(Spell, Pairs, Rates) :-
    is_list(Pairs),
    maplist(rate(Spell), Pairs, Rates),
    once(( member([_, Share], Rates), Share > 0 )).

rate(Spell, Value-Share, [Text, Share]) :-
    probability(Share),
    call(Spell, Value, Text).

exact_text(Value, Text) :-
    format(string(Text), "~w", [Value]).

probability(Share) :-
    once(( integer(Share) ; float(Share) )),
    Share >= 0, Share =< 1.

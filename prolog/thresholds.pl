:- module(thresholds, [threshold_index/3, thresholds/3, reached_names/3, goals//1]).

/** <module> Symbols that a rule only compares with constants

For `age(A), A > 60`, all ages above 60 give one answer, and so do all below
it. Knowing that, the rule runs three times and not once for every age.
*/

:- use_module(library(apply)).
:- use_module(library(assoc)).
:- use_module(library(lists)).
:- use_module(library(occurs)).
:- use_module(library(pairs)).

%!  threshold_index(+Clauses, +Readings, -Index) is det.
%
%   Readings holds a goal that reads each symbol, such as `cell(1, _)`.

threshold_index(Clauses, Readings, index(ByName, Families)) :-
    findall(Name-Clause, ( member(Clause, Clauses), defined_name(Clause, Name) ), Named),
    keysort(Named, Sorted),
    group_pairs_by_key(Sorted, Grouped),
    list_to_assoc(Grouped, ByName),
    findall(Name/Arity, ( member(Goal, Readings), functor(Goal, Name, Arity) ), All),
    sort(All, Families).

defined_name(Clause, Name) :-
    arg(1, Clause, Left),
    (   Left = (Head, _)
    ->  true
    ;   Head = Left
    ),
    functor(Head, Name, _).

%!  thresholds(+Index, +Clause, -Thresholds) is det.
%
%   Thresholds holds `[Predicate, Constants]` for each symbol predicate that
%   Clause and its helpers use in no way but to compare with Constants.

thresholds(index(ByName, Families), Clause, Thresholds) :-
    arg(2, Clause, Body),
    reached_names(index(ByName, Families), Body, Names),
    findall(Helper, ( member(Name, Names), get_assoc(Name, ByName, Own), member(Helper, Own) ),
            Helpers),
    findall([Predicate, Constants],
            ( member(Name/Arity, Families),
              memberchk(Name, Names),
              maplist(constants(Name/Arity), [Clause|Helpers], Nested),
              append(Nested, Constants),
              format(string(Predicate), "~q/~d", [Name, Arity]) ),
            Thresholds).

%!  reached_names(+Index, +Goals, -Names) is det.
%
%   Every name in Goals, and in the clauses that they may lead to.

reached_names(index(ByName, _), Goals, Names) :-
    names(Goals, Called),
    reached(Called, ByName, [], Names).

names(Term, Names) :-
    findall(Name, ( sub_term(Part, Term), callable(Part), functor(Part, Name, _) ), Names).

reached([], _, Names, Names).
reached([Name|Queue], ByName, Seen, Names) :-
    (   memberchk(Name, Seen)
    ->  reached(Queue, ByName, Seen, Names)
    ;   get_assoc(Name, ByName, Clauses)
    ->  names(Clauses, More),
        append(More, Queue, Longer),
        reached(Longer, ByName, [Name|Seen], Names)
    ;   reached(Queue, ByName, [Name|Seen], Names)
    ).

%   Fails if the clause names the symbol anywhere but in a plain reading.
constants(Name/Arity, Clause, Constants) :-
    arg(2, Clause, Body),
    phrase(goals(Body), Goals),
    functor(Pattern, Name, Arity),
    include(subsumes_term(Pattern), Goals, Readings),
    names(Clause, Names),
    include(==(Name), Names, Mentions),
    same_length(Mentions, Readings),
    maplist(compared(Arity, Clause, Goals), Readings, Nested),
    append(Nested, Constants).

compared(Arity, Clause, Goals, Reading, Constants) :-
    arg(Arity, Reading, Value),
    (   number(Value)
    ->  Constants = [Value]
    ;   var(Value),
        convlist(comparison(Value), Goals, Constants),
        length(Constants, Comparisons),
        occurrences_of_var(Value, Clause, Uses),
        Uses =:= Comparisons + 1
    ),
    forall(member(Constant, Constants),
           ( ( integer(Constant) ; float(Constant) ), abs(Constant) < 1.0e15 )).

comparison(Variable, Goal, Constant) :-
    compound(Goal),
    compound_name_arguments(Goal, Operator, Sides),
    memberchk(Operator, [<, >, =<, >=, =:=, =\=]),
    permutation(Sides, [Same, Constant]),
    Same == Variable,
    number(Constant),
    !.

goals(Goal) -->
    { compound(Goal),
      compound_name_arguments(Goal, Control, Parts),
      memberchk(Control, [',', ;, ->, *->, \+])
    },
    !,
    foldl(goals, Parts).
goals(Goal) -->
    [Goal].

:- module(mentions, [with_text_tests/2]).

/** <module> Rules that ask what a text holds

Each phrase that a file names in `mentions(Phrase)`, and each regular
expression in `matches(Pattern)`, becomes an observed symbol of that name,
false or true, which the table reader fills in.
*/

:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(occurs)).
:- use_module(library(pairs)).
:- use_module(clauses).

%!  with_text_tests(+Written, -Clauses) is det.
%
%   Adds mentions/1 and matches/1 with their symbols, if the file calls them
%   and does not define them. A file that computes its phrases or patterns
%   declares those symbols itself.
with_text_tests(Written, Clauses) :-
    foldl(with_test, [mentions-phrase, matches-pattern], Written, Clauses).

with_test(Name-Kind, Written, Clauses) :-
    Test =.. [Name, Argument],
    findall(Test-Place, asked(Written, Test, Place), Asked),
    (   Asked = [_-First|_],
        \+ ( member(Item, Written), defines(Item, Name/1) ),
        \+ declares(Written, Name)
    ->  declarations(Written, Test, Asked, Declarations),
        Symbol =.. [Name, Argument, Truth],
        Reading = ( Test :- Symbol *-> Truth == true
                  ; throw(error(existence_error(Kind, Argument), _)) ),
        append([Written, Declarations, [clause(First, Reading, trusted)]], Clauses)
    ;   Clauses = Written
    ).

asked(Written, Test, Place) :-
    member(clause(Place, Clause, _), Written),
    body(Clause, Body),
    sub_term(Goal, Body),
    nonvar(Goal),
    Goal = Test.

declares(Written, Name) :-
    member(clause(_, (symbol(Declared, _) :- _), _), Written),
    subsumes_term(Name, Declared).

declarations(Written, Test, _, []) :-
    declares(Written, Test),
    !.
declarations(_, _, Asked, Declarations) :-
    findall(Test-(Position-Place),
            ( nth1(Position, Asked, Test-Place), arg(1, Test, Argument), atomic(Argument) ),
            Named),
    sort(1, @<, Named, FirstOfEach),
    transpose_pairs(FirstOfEach, InOrder),
    findall(clause(Place, (symbol(Test, [false, true]) :- true), trusted),
            member((_-Place)-Test, InOrder),
            Declarations).

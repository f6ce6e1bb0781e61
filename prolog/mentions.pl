:- module(mentions, [with_mentions/2]).

/** <module> Rules that ask whether a text mentions a phrase

Each phrase that a file names in `mentions(Phrase)` becomes the observed
symbol `mentions(Phrase)`, false or true, which the table reader fills in.
*/

:- use_module(library(lists)).
:- use_module(library(occurs)).
:- use_module(clauses).

%!  with_mentions(+Written, -Clauses) is det.
%
%   Adds mentions/1 and its symbols if the file calls it and does not define
%   it. A file that computes its phrases declares those symbols itself.

with_mentions(Written, Clauses) :-
    findall(Phrase-Place, asked(Written, Phrase, Place), Asked),
    (   Asked = [_-First|_],
        \+ ( member(Item, Written), defines(Item, mentions/1) ),
        \+ declares(Written, mentions)
    ->  declarations(Written, Asked, First, Declarations),
        Reading = ( mentions(P) :- mentions(P, Truth) *-> Truth == true
                  ; throw(error(existence_error(phrase, P), _)) ),
        append([Written, Declarations, [clause(First, Reading, trusted)]], Clauses)
    ;   Clauses = Written
    ).

asked(Written, Phrase, Place) :-
    member(clause(Place, Clause, _), Written),
    body(Clause, Body),
    sub_term(Goal, Body),
    nonvar(Goal),
    Goal = mentions(Phrase).

declares(Written, Name) :-
    member(clause(_, (symbol(Declared, _) :- _), _), Written),
    subsumes_term(Name, Declared).

declarations(Written, _, _, []) :-
    declares(Written, mentions(_)),
    !.
declarations(_, Asked, Place, Declarations) :-
    findall(Phrase, ( member(Phrase-_, Asked), atomic(Phrase) ), Named),
    list_to_set(Named, Phrases),
    findall(clause(Place, (symbol(mentions(Phrase), [false, true]) :- true), trusted),
            member(Phrase, Phrases),
            Declarations).

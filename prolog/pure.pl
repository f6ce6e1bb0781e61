:- module(pure, []).

/** <module> Built-in predicates, defined in pure Prolog

symbolic.pl follows the clauses of the libraries as it does a rule file's.
It cannot look inside what is written in C or keeps state as it goes.
Such a goal runs once for every combination of the values in its arguments,
which is too often for a long list. So for those that go through a list or
call a goal, this file has clauses to follow instead. `sort_` stands in for
`sort`, and so on. A case that they leave out goes to the real predicate.
*/

:- use_module(library(aggregate)).
:- use_module(library(apply)).
:- use_module(library(lists)).

:- meta_predicate
    native(0), once_(0), ignore_(0), not_(0), forall_(0, 0), findall_(?, 0, -, ?),
    phrase_(//, ?), phrase_(//, ?, ?), bagof_(?, ^, -), setof_(?, ^, -),
    aggregate_all_(?, 0, -).

%   symbolic.pl runs this as it is, once it knows all the values in Goal.
native(Goal) :-
    call(Goal).

		 /*******************************
		 *           CONTROL            *
		 *******************************/

once_(Goal) :- ( Goal -> true ).

ignore_(Goal) :- ( Goal -> true ; true ).

not_(Goal) :- \+ Goal.

forall_(Condition, Action) :- \+ ( Condition, \+ Action ).

'\\=_'(A, B) :- \+ A = B.

phrase_(Body, List) :-
    phrase_(Body, List, []).

phrase_(Module:Body, List, Rest) :-
    (   callable(Body), open_list(List), open_list(Rest)
    ->  dcg_translate_rule((body --> Body), (body(Before, After) :- Goal)),
        Before = List, After = Rest,
        call(Module:Goal)
    ;   native(phrase(Module:Body, List, Rest))
    ).

open_list(List) :- var(List), !.
open_list([]).
open_list([_|_]).

		 /*******************************
		 *         ALL ANSWERS          *
		 *******************************/

findall_(Template, Goal, List, Tail) :-
    findall(Template, Goal, Found),
    append(Found, Tail, List).

bagof_(Template, Quantified, Bag) :-
    existential(Quantified, user, Goal, Template, Bound),
    term_variables(Bound, Variables),
    term_variables(Bound-Goal, All),
    (   All == Variables
    ->  findall(Template, Goal, Found), Found = [_|_], Bag = Found
    ;   native(bagof(Template, Quantified, Bag))
    ).

existential(Goal, Module, Module:Goal, Bound, Bound) :- var(Goal), !.
existential(Module:Inner, _, Goal, Before, Bound) :-
    !,
    existential(Inner, Module, Goal, Before, Bound).
existential(Variables^Inner, Module, Goal, Before, Bound) :-
    !,
    existential(Inner, Module, Goal, Variables-Before, Bound).
existential(Goal, Module, Module:Goal, Bound, Bound).

setof_(Template, Goal, Set) :-
    bagof(Template, Goal, Bag),
    sort(Bag, Set).

aggregate_all_(Spec, Goal, Result) :-
    var(Spec),
    !,
    native(aggregate_all(Spec, Goal, Result)).
aggregate_all_(count, Goal, Count) :-
    !,
    aggregate_all_(sum(1), Goal, Count).
aggregate_all_(sum(Term), Goal, Sum) :-
    !,
    findall(Term, Goal, Terms),
    foldl(evaluate(+), Terms, 0, Total),
    Sum = Total.
aggregate_all_(Spec, Goal, Best) :-
    memberchk(Spec-Name, [max(Term)-max, min(Term)-min]),
    !,
    findall(Term, Goal, [First|Terms]),
    foldl(evaluate(Name), [First|Terms], First, Found),
    Best = Found.
aggregate_all_(Spec, Goal, Best) :-
    memberchk(Spec-Found-Better, [max(X, W)-max(Y, V)-(>), min(X, W)-min(Y, V)-(<)]),
    findall(X-W, Goal, Pairs),
    forall(member(Key-_, Pairs), number(Key)),
    !,
    Pairs = [First|Others],
    foldl(better(Better), Others, First, Y-V),
    Best = Found.
aggregate_all_(bag(Term), Goal, Bag) :-
    !,
    findall(Term, Goal, Bag).
aggregate_all_(set(Term), Goal, Set) :-
    !,
    findall(Term, Goal, Bag),
    sort(Bag, Set).
aggregate_all_(Spec, Goal, Result) :-
    native(aggregate_all(Spec, Goal, Result)).

better(Better, Key-Witness, Best-Before, After) :-
    (   call(Better, Key, Best)
    ->  After = Key-Witness
    ;   After = Best-Before
    ).

evaluate(Function, Term, Before, After) :-
    Expression =.. [Function, Before, Term],
    After is Expression.

		 /*******************************
		 *            LISTS             *
		 *******************************/

'$skip_list_'(Length, List, Tail) :-
    skip(List, 0, Count, End),
    Length = Count, Tail = End.

skip(List, Before, Count, End) :-
    (   nonvar(List), List = [_|Rest]
    ->  Next is Before + 1, skip(Rest, Next, Count, End)
    ;   Count = Before, End = List
    ).

is_list_(List) :-
    nonvar(List),
    (   List = [_|Rest]
    ->  is_list_(Rest)
    ;   List = []
    ).

length_(List, Length) :-
    (   is_list(List), ( var(Length) -> true ; integer(Length), Length >= 0 )
    ->  skip(List, 0, Count, _), Length = Count
    ;   native(length(List, Length))
    ).

memberchk_(Item, List) :-
    (   is_list(List)
    ->  ( member(Item, List) -> true )
    ;   native(memberchk(Item, List))
    ).

all_different_(List) :- distinct_integers(List, clpfd:all_different(List)).

all_distinct_(List) :- distinct_integers(List, clpfd:all_distinct(List)).

distinct_integers(List, Otherwise) :-
    (   is_list(List), maplist(integer, List)
    ->  is_set(List)
    ;   native(Otherwise)
    ).

%   Sorting adds one item at a time, so that lists with the same items merge.
sort_(List, Sorted) :- sorted(sort, List, Sorted).

msort_(List, Sorted) :- sorted(msort, List, Sorted).

keysort_(List, Sorted) :- sorted(keysort, List, Sorted).

sort_(Key, Order, List, Sorted) :- sorted(sort(Key, Order), List, Sorted).

sorted(Sort, List, Sorted) :-
    (   ground(List), is_list(List)
    ->  native(call(Sort, [], Empty)), foldl(insert(Sort), List, Empty, Found), Sorted = Found
    ;   native(call(Sort, List, Sorted))
    ).

insert(Sort, Item, Before, After) :-
    native(( append(Before, [Item], Longer), call(Sort, Longer, After) )).

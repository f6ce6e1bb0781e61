:- module(kinds, [start_kinds/1, kind/3, needed/3, candidates/6, clause_body/5]).

/** <module> How symbolic.pl runs each predicate

  | `clauses(Definition, Cuts)` | it follows the clauses                           |
  | `tabled`                    | see tables.pl                                    |
  | `call`                      | call/N                                           |
  | `builtin(Needs)`            | a test or function, with at most one answer      |
  | `native`                    | anything else: see native.pl                     |

The last is right for every predicate that keeps no state. The others only
save branching.
*/

:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(occurs)).
:- use_module(library(pairs)).
:- use_module(clauses).
:- use_module(pure, []).
:- use_module(views).

:- dynamic known_kind/4, rule_module/1.

%!  start_kinds(+Program) is det.

start_kinds(program(Module, _, _)) :-
    maplist(retractall, [known_kind(_, _, _, _), rule_module(_)]),
    assertz(rule_module(Module)),
    forall(( current_predicate(_, Module:Head), predicate_property(Module:Head, dynamic),
             mentions(Module:Head, Name), impure(Name) ),
           give_up("~q changes a term or the flow of control in place", [Name])).

impure(Name) :-
    memberchk(Name, [setarg, nb_setarg, nb_linkarg, b_set_dict, nb_set_dict, add_nb_set, shift,
                     shift_for_copy, prolog_cut_to, same_term]).

mentions(Module:Head, Name) :-
    rule(Module:Head, Rule),
    sub_term(Part, Rule),
    callable(Part),
    functor(Part, Name, _, _).

%   Nothing that these names may call in a library's module keeps state.
stateless([], _, _).
stateless([Name|Names], Home, Seen) :-
    (   memberchk(Name, Seen)
    ->  stateless(Names, Home, Seen)
    ;   \+ impure(Name),
        \+ memberchk(Name, [ b_setval, b_getval, nb_setval, nb_getval, nb_current, put_attr,
                             get_attr, assert, asserta, assertz, retract, flag, trie_new ]),
        findall(Called, ( own_clauses(Home, Name, Head), mentions(Home:Head, Called) ), New),
        append(New, Names, All),
        sort(All, Pending),
        stateless(Pending, Home, [Name|Seen])
    ).

own_clauses(Home, Name, Head) :-
    current_predicate(Name, Home:Head),
    \+ predicate_property(Home:Head, imported_from(_)),
    \+ predicate_property(Home:Head, foreign).

%!  kind(+Module, +Goal, -Kind) is det.

kind(Module, Goal, Kind) :-
    (   \+ callable(Goal)
    ->  Kind = native
    ;   functor(Goal, Name, Arity, _),
        (   known_kind(Name, Arity, Module, Kind)
        ->  true
        ;   functor(Head, Name, Arity),
            once(classify(Module, Head, Kind)),
            assertz(known_kind(Name, Arity, Module, Kind))
        )
    ).

classify(_, Head, call) :-
    functor(Head, call, Arity), Arity > 0.
classify(Module, Head, native) :-
    \+ predicate_property(Module:Head, defined).
classify(Module, Head, Kind) :-
    predicate_property(Module:Head, implementation_module(Home)),
    functor(Head, Name, Arity),
    (   rule_module(Home)
    ->  (   Home:'$table_kind'(Head, Table)
        ->  ( Table == plain -> Kind = tabled ; Kind = native )
        ;   followed(Home, Name, Arity, Kind)
        )
    ;   builtin(Name/Arity, Needs)
    ->  Kind = builtin(Needs)
    ;   atom_concat(Name, '_', Other), functor(Instead, Other, Arity),
        current_predicate(_, pure:Instead)
    ->  followed(pure, Other, Arity, Kind)
    ;   (   Home == pure
        ->  Head \= native(_)
        ;   module_property(Home, class(library)), own_clauses(Home, Name, Head),
            stateless([Name], Home, [])
        )
    ->  followed(Home, Name, Arity, Kind)
    ;   Kind = native
    ).

%   A guard that starts with a unification is part of the head's match.
followed(Home, Name, Arity, Kind) :-
    functor(Head, Name, Arity),
    (   predicate_property(Home:Head, meta_predicate(Spec))
    ->  Spec =.. [_|Modes]
    ;   Modes = []
    ),
    (   \+ ( rule(Home:Head, Rule), Rule = (_ => _) )
    ->  truth(( clause(Home:Head, Body), noting_cuts(Body, Noting), Noting \== Body ), Cuts),
        Kind = clauses(defined(Home, Name, Modes, unifying), Cuts)
    ;   rule(Home:Head, Rule), Rule = ((_, Guard) => _), ( Guard = (_ = _) ; Guard = (_ = _, _) )
    ->  Kind = native
    ;   Kind = clauses(defined(Home, Name, Modes, matching), true)
    ).

%   What must be known of the arguments: `all`, the `functors`, `nothing`, all
%   if the `output` is bound, where they `differ`, or the `parts` of =../2.
builtin(Indicator, Needs) :-
    member(Needs-Indicators,
           [ all-[ (is)/2, (<)/2, (>)/2, (=<)/2, (>=)/2, (=:=)/2, (=\=)/2, (@<)/2, (@>)/2, (@=<)/2,
                   (@>=)/2, compare/3, succ/2, plus/3, fail/0, false/0 ],
             functors-[ integer/1, number/1, float/1, rational/1, atom/1, atomic/1, string/1,
                        compound/1, callable/1, functor/3 ],
             nothing-[var/1, nonvar/1, ground/1],
             output-[term_variables/2, copy_term/2, copy_term_nat/2],
             differ-[(==)/2, (\==)/2],
             parts-[(=..)/2] ]),
    memberchk(Indicator, Indicators).

%!  needed(+Needs, +Goal, -View) is semidet.
%
%   A built-in cannot run until View is known.

needed(all, Goal, View) :-
    first_view(Goal, View).
needed(functors, Goal, View) :-
    arg(_, Goal, View),
    nonvar(View),
    View = '$view'(_, _),
    !.
needed(output, Goal, View) :-
    arg(2, Goal, Output),
    nonvar(Output),
    first_view(Goal, View).
needed(differ, Goal, View) :-
    Goal =.. [_, A, B],
    findall(Open, unify(A, B, [Open = _|_], []), [View]).
needed(parts, Term =.. List, View) :-
    (   var(Term)
    ->  \+ ( is_list(List), List = [Name|_], atom(Name) )
    ;   ( Term = '$view'(_, _) ; nonvar(List) )
    ),
    first_view(Term-List, View),
    !.

		 /*******************************
		 *           CLAUSES            *
		 *******************************/

%!  candidates(+Definition, +Module, +Goal, -Head, -Clauses, -Blocking) is det.
%
%   Clauses may apply to Head, which is Goal as its predicate receives it.
%   Blocking holds the views that decide between them.

candidates(defined(Home, Name, Modes, How), Module, Goal, Head, Clauses, Blocking) :-
    Goal =.. [_|Given],
    (   Modes == []
    ->  Arguments = Given
    ;   maplist(qualified(Module), Modes, Given, Arguments)
    ),
    Head =.. [Name|Arguments],
    maplist(outline, Arguments, Outlines),
    Pattern =.. [Name|Outlines],
    findall(Clause-Views,
            ( applies(How, Home:Pattern, Head, Clause, Open), maplist(arg(1), Open, Views) ),
            Found),
    pairs_keys_values(Found, Applying, Nested),
    (   How == matching
    ->  append(Applying, [no_match], Clauses)
    ;   Clauses = Applying
    ),
    (   Clauses = [_]
    ->  Blocking = []
    ;   append(Nested, Blocking)
    ).

qualified(Module, Mode, Argument, Qualified) :-
    (   ( integer(Mode) ; memberchk(Mode, [:, ^, //]) ), \+ subsumes_term(_:_, Argument)
    ->  Qualified = Module:Argument
    ;   Qualified = Argument
    ).

%   As much of an argument as selects clauses.
outline(Argument, Outline) :-
    (   atomic(Argument)
    ->  Outline = Argument
    ;   compound(Argument), Argument \= '$view'(_, _)
    ->  compound_name_arity(Argument, Name, Arity), compound_name_arity(Outline, Name, Arity)
    ;   true
    ).

applies(unifying, Home:Pattern, Head, Clause, Open) :-
    clause(Home:Pattern, _, Clause),
    unify(Pattern, Head, Open, []).
applies(matching, Home:Outline, Head, Clause, Open) :-
    term_variables(Head, Variables),
    rule(Home:Outline, Rule, Clause),
    head(Rule, Pattern),
    unify(Pattern, Head, Open, []),
    term_variables(Variables, Distinct),
    Distinct == Variables.

%!  clause_body(+Definition, +Head, +Clause, -Module, -Body) is det.

clause_body(defined(Home, Name, _, How), Head, Clause, Home, Body) :-
    (   How == unifying
    ->  (   clause(Home:Head, Body, Clause)
        ->  true
        ;   clause(Home:Own, Then, Clause), Body = (Own = Head, Then)
        )
    ;   Clause == no_match
    ->  Body = throw(error(existence_error(matching_rule, Name), _))
    ;   rule(Home:_, Rule, Clause),
        head(Rule, Head),
        (   Rule = ((_, Guard) => Then)
        ->  Body = (Guard, !, Then)
        ;   Rule = (_ => Then), Body = (!, Then)
        )
    ).

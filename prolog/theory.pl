:- module(theory, [theory/3]).

/** <module> A layered rule file as a propositional program

A goal is *doubtful* if it may reach a weighted clause. All other goals of a
body make up its *test*, which the symbols alone decide. What remains is
unfolded until each doubtful goal shares no variable with the rest, and so is
an atom that either holds or does not.

Where that cannot be done, as for a doubtful goal under findall/3, there is no
theory.
*/

:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(occurs)).
:- use_module(library(prolog_code)).
:- use_module(clauses).

depth_limit(8).
atom_limit(20_000).

%!  theory(+Module, +Request, -Reply:dict) is det.
%
%   Request is `request(Weighted, Doubtful, Roots)`: the numbers of the weighted
%   clauses, those of all clauses of doubtful predicates, and some goals whose
%   atoms are wanted besides those that target/1 needs.

theory(Module, request(Weighted, Doubtful, Roots), Reply) :-
    (   maplist(defined_name(Module), Doubtful, All),
        sort(All, Names),
        findall(Number, cuts(Module, Number), Cutting),
        File = file(Module, Weighted, Names, Cutting),
        catch(call_with_inference_limit(unfolded(File, Roots, Clauses, Keys), 50_000_000, Result),
              no_theory, fail),
        Result \== inference_limit_exceeded
    ->  Reply = _{clauses: Clauses, roots: Keys}
    ;   Reply = _{clauses: null}
    ).

cuts(Module, Number) :-
    clause(Module:'$alone'(Number, _), Body),
    comma_list(Body, Goals),
    at_cut(Goals, _, _).

defined_name(Module, Number, Name) :-
    clause(Module:'$alone'(Number, Head), _),
    functor(Head, Name, _).

unfolded(File, Roots, Clauses, Keys) :-
    findall(goal(Root, 0), member(Root, Roots), Atoms),
    maplist(variant_sha1, Atoms, Keys),
    setup_call_cleanup(trie_new(Seen),
                       phrase(atoms([labels|Atoms], File, Seen), Clauses),
                       trie_destroy(Seen)).

atoms([], _, _) -->
    [].
atoms([Atom|Atoms], File, Seen) -->
    (   { trie_insert(Seen, Atom) }
    ->  { trie_property(Seen, value_count(Count)), atom_limit(Limit), required(Count =< Limit),
          findall(Clause-Called, described(File, Atom, Clause, Called), Found) },
        foldl(with_called(File, Seen), Found)
    ;   []
    ),
    atoms(Atoms, File, Seen).

with_called(File, Seen, Clause-Called) -->
    [Clause],
    atoms(Called, File, Seen).

%   The test is written as a target clause, which gives the label or else `true`.
described(File, Atom, Clause, Called) :-
    variant_sha1(Atom, Head),
    definition(Atom, File, Number-Label, Literals),
    findall(Switch, member(switch(Switch), Literals), Switches),
    findall(Holding, member(holds(Holding), Literals), Positive),
    findall(Failing, member(fails(Failing), Literals), Negative),
    convlist(tested, Literals, Tests),
    conjunction(Tests, Test),
    format(string(Text), "~k.", [target(Label) :- Test]),
    append(Positive, Negative, Called),
    maplist(maplist(variant_sha1), [Positive, Negative], [Holds, Fails]),
    Clause = _{ head: Head, target: Number, switches: Switches, test: Text,
                positive: Holds, negative: Fails }.

tested(test(Goal), Goal).

%!  definition(+Atom, +File, -Output, -Literals) is nondet.
%
%   One clause of Atom. Output is the number and label of a target clause, or `null-true`.

definition(labels, File, Number-Label, Literals) :-
    alternative(File, target(Label), Number, Guards, Goals),
    resolved(File, Label, 0, Goals, Own),
    append(Guards, Own, Literals).
definition(call(Goal), File, null-true, Literals) :-
    alternative(File, Goal, _, Guards, Goals),
    resolved(File, true, 0, Goals, Own),
    append(Guards, Own, Literals).
definition(cut(Goal, Number), File, null-true, Literals) :-
    guards(File, Goal, Number, Guards),
    stored(File, Goal, Number, Goals),
    once(at_cut(Goals, Before, _)),
    resolved(File, true, 0, Before, Own),
    append(Guards, Own, Literals).
definition(goal(Goal, Depth), File, null-true, Literals) :-
    goals(Goal, Goals),
    (   parted(File, Goals, [], [Group]), \+ literal(File, Group, _, _)
    ->  deeper(File, true, Depth, Group, [], Literals)
    ;   resolved(File, true, Depth, Goals, Literals)
    ).

%   A clause for Call, which is ground or has only a fresh variable. Reaching its cut is an atom.
alternative(File, Call, Number, Guards, Goals) :-
    copy_term(Call, Asked),
    stored(File, Call, Number, All),
    (   at_cut(All, Before, After)
    ->  Guards = [holds(cut(Asked, Number))],
        (   linked(Before, Call-After)
        ->  required(\+ ( member(Goal, Before), doubtful(File, Goal) )),
            conjunction(Before, First),
            Goals = [once(First)|After]
        ;   Goals = After
        )
    ;   guards(File, Asked, Number, Guards),
        Goals = All
    ).

%   A clause runs if it is switched on, and no earlier one has reached its cut.
guards(File, Call, Number, Guards) :-
    File = file(_, _, _, Cutting),
    findall(fails(cut(Call, Earlier)),
            ( member(Earlier, Cutting), Earlier < Number, \+ \+ stored(File, Call, Earlier, _) ),
            Cuts),
    switch(File, Number, Switch),
    append(Switch, Cuts, Guards).

switch(file(_, Weighted, _, _), Number, Switch) :-
    (   memberchk(Number, Weighted)
    ->  Switch = [switch(Number)]
    ;   Switch = []
    ).

stored(file(Module, _, _, _), Head, Number, Goals) :-
    required(\+ predicate_property(Module:Head, ssu)),
    clause(Module:'$alone'(Number, Head), Body),
    goals(Body, Goals).

at_cut(Goals, Before, After) :-
    append(Before, [Cut|After], Goals),
    Cut == !,
    !.

%   The literals of some goals. Those that give Label must come down to a test.
resolved(File, Label, Depth, Goals, Literals) :-
    required(\+ ( member(Goal, Goals), noting_cuts(Goal, Noting), Noting \== Goal )),
    parted(File, Goals, Tests, Groups),
    (   select(Group, Groups, Others), linked(Group, Label)
    ->  append([Tests|Others], Rest),
        deeper(File, Label, Depth, Group, Rest, Literals)
    ;   maplist(tested, Tested, Tests),
        maplist(as_literal(File, Depth), Groups, Atoms),
        append(Tested, Atoms, Literals)
    ).

deeper(File, Label, Depth, Group, Rest, Literals) :-
    depth_limit(Limit),
    required(Depth < Limit),
    Deeper is Depth + 1,
    once(( append(Before, [Goal|After], Group), doubtful(File, Goal) )),
    step(File, Before, Goal, Label-After, Switch, Instead),
    append([Rest, Before, Instead, After], Goals),
    resolved(File, Label, Deeper, Goals, Own),
    append(Switch, Own, Literals).

as_literal(File, Depth, Group, Literal) :-
    (   literal(File, Group, Depth, Literal)
    ->  true
    ;   conjunction(Group, Goal),
        Literal = holds(goal(Goal, Depth))
    ).

literal(File, [Goal], Depth, Literal) :-
    (   negation(Goal, Inner)
    ->  (   ground(Inner), own(File, Inner)
        ->  Literal = fails(call(Inner))
        ;   Literal = fails(goal(Inner, Depth))
        )
    ;   ground(Goal), own(File, Goal),
        Literal = holds(call(Goal))
    ).

%!  step(+File, +Before, +Goal, +Later, -Switch, -Instead) is nondet.
%
%   One way for the doubtful Goal to succeed.

step(File, Before, Goal, Later, [], Instead) :-
    choice(Goal, If, Then, Else),
    !,
    (   doubtful(File, If)  % Then it must bind nothing that is used afterwards.
    ->  term_variables(Then-Later, Used),
        required(\+ ( member(Variable, Used), linked(Variable, If), \+ linked(Variable, Before) )),
        Met = If
    ;   Met = once(If)
    ),
    member(Branch, [(Met, Then), (\+ If, Else)]),
    goals(Branch, Instead).
step(_, _, (Left ; Right), _, [], Instead) :-
    !,
    required(Left \= (_ *-> _)),
    member(Branch, [Left, Right]),
    goals(Branch, Instead).
step(File, Before, Goal, _, [], [\+ Alone]) :-
    negation(Goal, Inner),
    !,
    % Readings have one answer, so the negation can make them again for itself.
    required(maplist(reading(File), Before)),
    conjunction(Before, Readings),
    copy_term((Readings, Inner), Alone).
step(File, Before, Goal, _, Switch, Instead) :-
    File = file(Module, _, _, _),
    required(( own(File, Goal), \+ predicate_property(Module:Goal, tabled) )),
    (   linked(Goal, Before)
    ->  Goal =.. [Name|Given],
        same_length(Given, Taken),
        Head =.. [Name|Taken],
        Instead = [Given = Taken|Body]
    ;   Head = Goal,
        Instead = Body
    ),
    stored(File, Head, Number, Body),
    switch(File, Number, Switch).

choice((Conditional ; Else), If, Then, Else) :-
    nonvar(Conditional),
    Conditional = (If -> Then).
choice((If -> Then), If, Then, fail).
choice(once(If), If, true, fail).

negation(\+ Goal, Goal).
negation(not(Goal), Goal).

%   Groups are the goals that variables tie to a doubtful one. Tests are the rest, in order.
parted(File, Goals, Tests, Groups) :-
    (   member(Goal, Goals), doubtful(File, Goal)
    ->  tied([Goal], Goals, Group, Rest),
        Groups = [Group|Others],
        parted(File, Rest, Tests, Others)
    ;   Tests = Goals, Groups = []
    ).

tied(Some, Goals, Group, Rest) :-
    partition(joins(Some), Goals, More, Others),
    (   ground(Some)  % It may stand there twice.
    ->  Group = Some, Rest = Others
    ;   same_length(More, Some)
    ->  Group = More, Rest = Others
    ;   tied(More, Goals, Group, Rest)
    ).

joins(Some, Goal) :-
    once(( Some = [Only], Only == Goal ; linked(Some, Goal) )).

linked(One, Other) :-
    term_variables(One, Variables),
    member(Variable, Variables),
    contains_var(Variable, Other),
    !.

%   Any name in a goal may be called, unless the goal only reads or compares.
doubtful(File, Goal) :-
    nonvar(Goal),
    (   memberchk(Goal, [(Left, Right), (Left ; Right), (Left -> Right)])
    ->  once(( doubtful(File, Left) ; doubtful(File, Right) ))
    ;   negation(Goal, Inner)
    ->  doubtful(File, Inner)
    ;   \+ memberchk(Goal, [_ = _, _ \= _, _ == _, _ \== _, member(_, _), memberchk(_, _)]),
        \+ reads(File, Goal),
        File = file(_, _, Names, _),
        once(( sub_term(Part, Goal), callable(Part), functor(Part, Name, _),
               memberchk(Name, Names) ))
    ).

own(file(Module, _, Names, _), Goal) :-
    functor(Goal, Name, Arity),
    memberchk(Name, Names),
    functor(Any, Name, Arity),
    \+ \+ clause(Module:'$alone'(_, Any), _).

reads(file(Module, _, _, _), Goal) :-
    functor(Goal, Name, Arity),
    functor(Any, Name, Arity),
    current_predicate(Module:Name/Arity),
    predicate_property(Module:Any, dynamic),
    \+ \+ clause(Module:Any, abduce:value(_, _)).

reading(File, Goal) :-
    reads(File, Goal),
    Goal =.. All,
    once(append(Name, [_], All)),
    ground(Name).

goals(Goal, Goals) :-
    comma_list(Goal, All),
    required(maplist(callable, All)),
    exclude(==(true), All, Goals).

conjunction([], true) :-
    !.
conjunction(Goals, Conjunction) :-
    comma_list(Conjunction, Goals).

:- meta_predicate required(0).

required(Goal) :-
    (   call(Goal)
    ->  true
    ;   throw(no_theory)
    ).

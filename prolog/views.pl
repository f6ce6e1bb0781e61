:- module(views, [ forget_views/0, memo/4, branching/3, children/2, choice/3, first_view/2,
                   unify/4, cases/4, variable_size/2, new_variable/2, give_up/2 ]).

/** <module> Terms that depend on variables whose values are not known

A *view* `'$view'(Variable, Id)` stands for one of several terms: the child
for the value that Variable has. Variables are those of abduce.pl, and the
nodes that symbolic.pl adds. Children may hold further views, so a term with
views is a decision diagram. Equal views are stored once, and so are `==`.
*/

:- use_module(library(apply)).
:- use_module(library(lists)).

:- meta_predicate memo(+, +, -, 0), cases(+, +, 2, -).

:- dynamic stored/2, variable_size/2.

%!  forget_views is det.

forget_views :-
    retractall(stored(_, _)),
    retractall(variable_size(_, _)),
    trie_new(Trie),
    nb_setval(abl_views, Trie),
    nb_setval(abl_last_view, 0),
    nb_setval(abl_next_report, 0).

%!  give_up(+Format, +Arguments)
%
%   End the evaluation, with the reason.

give_up(Format, Arguments) :-
    format(string(Reason), Format, Arguments),
    throw(gave_up(Reason)).

%!  memo(+Store, +Key, -Value, :Goal) is det.
%
%   Value is what Goal made it for the first variant of Key. Store names a
%   global variable that holds a trie. All work passes through here, so this
%   is also where the engine reports how much it has done.

memo(Store, Key, Value, Goal) :-
    variant_sha1(Key, Hash),
    nb_getval(Store, Trie),
    (   trie_lookup(Trie, Hash, Known)
    ->  Value = Known
    ;   report,
        once(Goal),
        trie_update(Trie, Hash, Value)
    ).

report :-
    statistics(inferences, Now),
    nb_getval(abl_next_report, Due),
    (   Now < Due
    ->  true
    ;   Next is Now + 1_000_000,
        nb_setval(abl_next_report, Next),
        engine_yield(_{inferences: Now})
    ).

%!  new_variable(+Size, -Variable) is det.

new_variable(Size, Variable) :-
    counted(abl_last_node, Variable),
    assertz(variable_size(Variable, Size)).

counted(Counter, Next) :-
    nb_getval(Counter, Last),
    Next is Last + 1,
    nb_setval(Counter, Next).

%!  branching(+Variable, +Children:list, -Term) is det.
%
%   Term is the child for the value of Variable.

branching(_, [First|Rest], Term) :-
    maplist(=@=(First), Rest),
    !,
    Term = First.
branching(Variable, Children, '$view'(Variable, Id)) :-
    memo(abl_views, view(Variable, Children), Id,
         ( counted(abl_last_view, Id), assertz(stored(Id, Children)) )).

%!  children(+View, -Children:list) is det.

children('$view'(_, Id), Children) :-
    stored(Id, Children),
    !.

%!  choice(+Variable, +Children:list, -Term) is det.
%
%   As branching/3 for ground children, but what they have in common stays
%   outside the views. So `[f(1), f(2)]` gives `f(View)`, and a goal that
%   only takes f/1 apart does not branch.

choice(Variable, Children, Term) :-
    Children = [First|Rest],
    (   maplist(==(First), Rest)
    ->  Term = First
    ;   compound(First), First \= '$view'(_, _), \+ is_dict(First),
        compound_name_arity(First, Name, Arity),
        maplist(shaped(Name, Arity), Rest)
    ->  numlist(1, Arity, Places),
        maplist(argument_choice(Variable, Children), Places, Arguments),
        compound_name_arguments(Term, Name, Arguments)
    ;   branching(Variable, Children, Term)
    ).

shaped(Name, Arity, Term) :-
    compound(Term),
    compound_name_arity(Term, Name, Arity).

argument_choice(Variable, Children, Place, Argument) :-
    maplist(arg(Place), Children, Own),
    choice(Variable, Own, Argument).

%!  first_view(@Term, -View) is semidet.

first_view(Term, View) :-
    compound(Term),
    (   Term = [Head|Tail]
    ->  (   compound(Head), first_view(Head, View)
        ->  true
        ;   first_view(Tail, View)
        )
    ;   Term = '$view'(_, _)
    ->  View = Term
    ;   arg(_, Term, Argument), compound(Argument), first_view(Argument, View)
    ->  true
    ).

%!  unify(?A, ?B, -Open:list, ?Tail) is semidet.
%
%   Unify as far as no view matters. Open holds a goal `View = Term` for each
%   place where one does.

unify(A, B, Open, Tail) :-
    (   A = B
    ->  Open = Tail
    ;   A = '$view'(_, _)
    ->  Open = [A = B|Tail]
    ;   B = '$view'(_, _)
    ->  Open = [B = A|Tail]
    ;   compound(A), compound(B),
        compound_name_arguments(A, Name, As),
        compound_name_arguments(B, Name, Bs),
        foldl(unify, As, Bs, Open, Tail)
    ).

%!  cases(+Variable, +Term, :Goal, -Result) is det.
%
%   Branch on Variable. For each of its values, `call(Goal, Known, Child)`
%   gives that child of Result. Known is Term with the views of Variable
%   replaced by their children.

cases(Variable, Term, Goal, Result) :-
    holes(Term, Variable, Known, Holes, []),
    variable_size(Variable, Size),
    !,
    findall(Child, ( between(1, Size, Code), fill(Holes, Code), call(Goal, Known, Child) ),
            Children),
    branching(Variable, Children, Result).

holes(Term, Variable, Open, Holes, Tail) :-
    (   \+ compound(Term)
    ->  Open = Term, Holes = Tail
    ;   Term = [A|As]
    ->  Open = [B|Bs],
        holes(A, Variable, B, Holes, Between),
        holes(As, Variable, Bs, Between, Tail)
    ;   Term = '$view'(Own, _)
    ->  (   Own == Variable
        ->  children(Term, Children),
            Table =.. [children|Children],
            Holes = [Open-Table|Tail]
        ;   Open = Term, Holes = Tail
        )
    ;   compound_name_arguments(Term, Name, As),
        holes(As, Variable, Bs, Holes, Tail),
        compound_name_arguments(Open, Name, Bs)
    ).

fill([], _).
fill([Hole-Table|Holes], Code) :-
    arg(Code, Table, Hole),
    fill(Holes, Code).

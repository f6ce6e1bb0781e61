:- module(native, [start_native/2, known_stream/3, decision_tree/3, symbol_view/2,
                    may_be_empty/1, check_arguments/1]).

/** <module> Goals that symbolic.pl leaves to SWI-Prolog itself

They hold no views, but they may read symbols. If one does, it is run again
for each value, as in abduce.pl.
*/

:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(occurs)).
:- use_module(library(solution_sequences)).
:- use_module(abduce).
:- use_module(faults).
:- use_module(sharing).
:- use_module(views).

:- dynamic domain/2.

%   A goal with endless answers may be cut after a few of them.
answer_limit(10_000).

%!  start_native(+Program, +Options) is det.
%
%   Options has `codes(Pairs)`, with the codes that each variable can have,
%   and `runs(Limit)`, for the size of one decision tree.

start_native(program(Module, Domains, _), Options) :-
    memberchk(codes(Codes), Options),
    memberchk(runs(Limit), Options),
    functor(Domains, _, Count),
    retractall(domain(_, _)),
    forall(member(Variable-Own, Codes),
           ( findall(Value, ( member(Code, Own), functor(World, world, Count),
                              assign(Domains, World, Variable-Code), arg(Variable, World, Value) ),
                     Values),
             length(Values, Size),
             assertz(domain(Variable, Values)),
             assertz(variable_size(Variable, Size)) )),
    nb_setval(abl_native, native(Module, Count, Limit)),
    nb_setval(abl_nodes, off),
    nb_setval(abl_tables, true).

%!  symbol_view(+Variable, -Value) is det.

symbol_view(Variable, Value) :-
    values(Variable, Values),
    choice(Variable, Values, Value).

%!  may_be_empty(+Variable) is semidet.

may_be_empty(Variable) :-
    values(Variable, Values),
    memberchk('$empty', Values).

values(Variable, Values) :-
    (   domain(Variable, Values)
    ->  true
    ;   give_up("it reads a number that has too many values", [])
    ).

%!  known_stream(+Goal, +Template, -Stream) is semidet.
%
%   Fails if Goal reads a symbol.

known_stream(Goal, Template, Stream) :-
    blank(World),
    run(Goal, Template, World, Stream),
    Stream \= need(_).

blank(World) :-
    nb_getval(abl_native, native(_, Count, _)),
    functor(World, world, Count).

run(Goal, Template, World, Stream) :-
    nb_getval(abl_native, native(Module, _, _)),
    forget_tables(Module),
    b_setval(abl_world, World),
    nb_setval(abl_need, 0),
    inference_limit(Inferences),
    call_with_inference_limit(answers(Goal, Template, Found), Inferences, Result),
    !,
    nb_getval(abl_need, Need),
    (   Need > 0
    ->  Stream = need(Need)
    ;   Result == inference_limit_exceeded
    ->  give_up("a goal in it does not end", [])
    ;   term_attvars(Found, [_|_])
    ->  give_up("it posts constraints on unbound variables", [])
    ;   stream(Found, Stream)
    ).

answers(Goal, Template, Found) :-
    answer_limit(Limit),
    findall(Item,
            ( catch(call_nth(Goal, Count), Error, true),
              (   nonvar(Error)
              ->  Item = error(Error)
              ;   Count > Limit
              ->  !, Item = error(too_many_answers)
              ;   Item = answer(Template)
              ) ),
            Found).

stream([], []).
stream([Item|Items], Stream) :-
    (   Item = answer(Answer)
    ->  Stream = [Answer|Rest], stream(Items, Rest)
    ;   memberchk(Item, [error(inference_limit_exceeded), error(error(resource_error(_), _))])
    ->  give_up("a goal in it does not end", [])
    ;   Item = error(error(Formal, _))
    ->  Stream = error(error(Formal, _))
    ;   Stream = Item
    ).

%!  decision_tree(+Goal, +Template, -Stream) is det.
%
%   A few paths tell about how many runs the whole tree will take, so that a
%   hopeless one is given up at once.

decision_tree(Goal, Template, Stream) :-
    blank(World),
    run(Goal, Template, World, First),
    (   First = need(_)
    ->  check_size(Goal, Template)
    ;   true
    ),
    grown(First, Goal, Template, World, Stream).

grown(need(Variable), Goal, Template, World, Stream) :-
    !,
    values(Variable, Values),
    findall(Child,
            ( member(Value, Values), arg(Variable, World, Value),
              run(Goal, Template, World, Next), grown(Next, Goal, Template, World, Child) ),
            Children),
    branching(Variable, Children, Stream).
grown(Stream, _, _, _, Stream).

%   Knuth's estimate: the product of the branchings along a path, on average.
check_size(Goal, Template) :-
    findall(Size,
            ( between(1, 16, Seed), blank(World), path_size(Goal, Template, World, Seed, Size) ),
            Sizes),
    sum_list(Sizes, Total),
    Estimate is Total // 16,
    affordable(Goal, Estimate).

%!  check_arguments(+Goal) is det.
%
%   Give up if the views in Goal have too many values together.

check_arguments(Goal) :-
    findall(Variable, ( sub_term(Part, Goal), nonvar(Part), Part = '$view'(Variable, _) ), All),
    sort(All, Variables),
    foldl(times_size, Variables, 1, Estimate),
    affordable(Goal, Estimate).

times_size(Variable, Before, After) :-
    variable_size(Variable, Size),
    !,
    After is Before * Size.

affordable(Goal, Estimate) :-
    nb_getval(abl_native, native(_, _, Limit)),
    (   Estimate > Limit
    ->  indicator(Goal, Name/Arity),
        Shown is float(min(Estimate, 10 ** 300)),
        give_up("~q/~d can only be run whole, for about ~1e combinations of values",
                [Name, Arity, Shown])
    ;   true
    ).

indicator(Goal, Indicator) :-
    (   ( Goal = _:Inner ; Goal = native(Inner) )
    ->  indicator(Inner, Indicator)
    ;   functor(Goal, Name, Arity, _), Indicator = Name/Arity
    ).

path_size(Goal, Template, World, Seed, Size) :-
    (   run(Goal, Template, World, Outcome), Outcome = need(Variable)
    ->  values(Variable, Values),
        length(Values, Count),
        term_hash(Seed-Variable, Hash),
        Position is Hash mod Count,
        nth0(Position, Values, Value),
        arg(Variable, World, Value),
        path_size(Goal, Template, World, Seed, Below),
        Size is Count * Below
    ;   Size = 1
    ).

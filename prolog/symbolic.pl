:- module(symbolic, [start_symbolic/2, goal_stream/4]).

/** <module> Symbolic execution: one run of a goal for all values of the symbols

Reading a symbol gives a view, which unification passes around like any term.
Only a goal that needs its value branches on it. What is left to do then is
the *state*. States that are variants are solved once, which is what turns a
fold over N symbols from a tree of 10^N leaves into a small diagram.

A call that has at most one answer is solved apart from what follows it, and
the caller goes on without branching. Its result is a view of a new variable,
a *node*, that the call's own diagram defines. So a fold is a chain of nodes,
and many tests are a conjunction of them. A `strict` evaluation does this for
conditions only.

A goal is `in(Module, Level, Goal)`, where Level is how far a cut in it cuts.
streams.pl says what the result is.
*/

:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(occurs)).
:- use_module(clauses).
:- use_module(kinds).
:- use_module(native).
:- use_module(streams).
:- use_module(tables).
:- use_module(views).

:- dynamic reads_symbols/2, nondeterministic/1.

%!  start_symbolic(+Program, +Options) is det.
%
%   Options has `strict(Boolean)`, `nodes(Limit)`, `calls(Limit)` and
%   those of native.pl.

start_symbolic(Program, Options) :-
    memberchk(strict(Strict), Options),
    memberchk(nodes(Limit), Options),
    memberchk(calls(Calls), Options),
    maplist(retractall, [reads_symbols(_, _), nondeterministic(_), node_diagram(_, _, _)]),
    forget_views,
    forget_states,
    start_tables(Calls),
    start_kinds(Program),
    start_native(Program, Options),
    nb_getval(abl_last_node, Last),
    Most is Last + Limit,
    nb_setval(abl_node_limit, Most),
    nb_setval(abl_strict, Strict),
    nb_setval(abl_single, false).

%!  goal_stream(+Module, +Goal, +Template, -Stream) is det.
%
%   The answers hold no views. `'$cut'` comes before those that follow
%   abduce:note_cut/0.

goal_stream(Module, Goal, Template, Stream) :-
    apart(false, [in(Module, 0, '$enter'(Goal)), in(Module, 0, '$know'(Template))], Template,
          Stream).

%   Solve Goals by themselves. If Single, a second answer throws `several`.
apart(Single, Goals, Template, Stream) :-
    findall(Found, ( b_setval(abl_single, Single), solve(Goals, Template, Found) ), [Stream]).

%!  solve(+Goals, +Template, -Stream) is det.

solve([], Template, [Template]).
solve([in(Module, Level, Goal)|Goals], Template, Stream) :-
    (   var(Goal)
    ->  Stream = error(error(instantiation_error, _))
    ;   step(Goal, Module, Level, Goals, Template, Found)
    ->  Stream = Found
    ;   give_up("symbolic execution cannot follow ~W", [Goal, [max_depth(4)]])
    ).

%   Solve Goals for each value of the variable of View.
branch('$view'(Variable, _), Goals, Template, Stream) :-
    State = Goals-Template,
    memo(abl_states, Variable-State, Stream, cases(Variable, State, resume, Stream)).

resume(Goals-Template, Stream) :-
    solve(Goals, Template, Stream).

%   Go on with Goals if Test holds.
provided(Test, Goals, Template, Stream) :-
    (   catch(Test, error(Formal, _), true)
    ->  (   var(Formal)
        ->  solve(Goals, Template, Stream)
        ;   Formal = resource_error(_)
        ->  give_up("a goal in it does not end", [])
        ;   Stream = error(error(Formal, _))
        )
    ;   Stream = []
    ).

%   One choice, and then the other unless a cut to Level comes between.
either(First, Second, Level, Stream) :-
    findall(Found, call(First, Found), [Before]),
    (   may_backtrack(Before)
    ->  findall(Found, call(Second, Found), [After])
    ;   After = []
    ),
    once(followed(Before, Level, After, Stream)).

		 /*******************************
		 *           CONTROL            *
		 *******************************/

step(true, _, _, Goals, Template, Stream) :-
    !,
    solve(Goals, Template, Stream).
step((A, B), Module, Level, Goals, Template, Stream) :-
    !,
    solve([in(Module, Level, A), in(Module, Level, B)|Goals], Template, Stream).
step(!, _, Level, Goals, Template, Stream) :-
    !,
    solve(Goals, Template, After),
    after_cut(Level, After, Stream).
step(A = B, Module, Level, Goals, Template, Stream) :-
    !,
    (   unify(A, B, Open, [])
    ->  (   Open = [View = _|_]
        ->  maplist(arg(1), Open, Lefts), maplist(arg(2), Open, Rights),
            branch(View, [in(Module, Level, Lefts = Rights)|Goals], Template, Stream)
        ;   solve(Goals, Template, Stream)
        )
    ;   Stream = []
    ).
step(A == B, Module, Level, Goals, Template, Stream) :-
    ground(A-B),
    !,
    step(A = B, Module, Level, Goals, Template, Stream).
step(A \== B, Module, Level, Goals, Template, Stream) :-
    ground(A-B), A = [_|_],
    !,
    step(\+ A = B, Module, Level, Goals, Template, Stream).
step(abduce:value(Variable, Value), Module, Level, Goals, Template, Stream) :-
    !,
    symbol_view(Variable, View),
    (   may_be_empty(Variable)
    ->  Read = (View \== '$empty', Value = View)
    ;   Read = (Value = View)
    ),
    step(Read, Module, Level, Goals, Template, Stream).
step(abduce:note_cut, _, _, Goals, Template, ['$cut'|Stream]) :-
    !,
    solve(Goals, Template, Stream).
step(Module:Goal, _, Level, Goals, Template, Stream) :-
    atom(Module),
    !,
    solve([in(Module, Level, Goal)|Goals], Template, Stream).
step('$view'(Variable, Id), Module, Level, Goals, Template, Stream) :-
    !,
    View = '$view'(Variable, Id),
    branch(View, [in(Module, Level, call(View))|Goals], Template, Stream).
step(\+ Goal, Module, Level, Goals, Template, Stream) :-
    !,
    condition(Module, Goal, [], Found),
    step('$each'(Found, [], fail, true), Module, Level, Goals, Template, Stream).
step((If -> Then), Module, Level, Goals, Template, Stream) :-
    !,
    step((If -> Then ; fail), Module, Level, Goals, Template, Stream).
step((If *-> Then), Module, Level, Goals, Template, Stream) :-
    !,
    step((call(If), Then), Module, Level, Goals, Template, Stream).
step((A ; B), Module, Level, Goals, Template, Stream) :-
    !,
    (   Goals \== [], noting_cuts((A ; B), Same), Same == (A ; B),
        summary(Module, (A ; B), Variables, Found)
    ->  step('$each'(Found, Variables, true, fail), Module, Level, Goals, Template, Stream)
    ;   disjunction(A, B, Module, Level, Goals, Template, Stream)
    ).
step(findall(Each, Goal, List), Module, Level, Goals, Template, Stream) :-
    !,
    memo(abl_states, findall(Module, Goal, Each), Found,
         apart(false, [in(Module, 0, call(Goal))], Each, Found)),
    errors(Found, Errors),
    answer_list(Found, All),
    step('$each'(Errors, [], fail, List = All), Module, Level, Goals, Template, Stream).

%   Then runs for each answer, and Else if there is none.
step('$each'(Found, Variables, Then, Else), Module, Level, Goals, Template, Stream) :-
    !,
    (   Found = [Answer|Rest]
    ->  First = solve([in(Module, Level, (Variables = Answer, Then))|Goals], Template),
        (   Rest == []
        ->  call(First, Stream)
        ;   Others = in(Module, Level, '$each'(Rest, Variables, Then, fail)),
            either(First, solve([Others|Goals], Template), none, Stream)
        )
    ;   Found == []
    ->  solve([in(Module, Level, Else)|Goals], Template, Stream)
    ;   Found = error(_)
    ->  Stream = Found
    ;   branch(Found, [in(Module, Level, '$each'(Found, Variables, Then, Else))|Goals], Template,
               Stream)
    ).
step('$know'(Term), Module, Level, Goals, Template, Stream) :-
    !,
    (   first_view(Term, View)
    ->  branch(View, [in(Module, Level, '$know'(Term))|Goals], Template, Stream)
    ;   solve(Goals, Template, Stream)
    ).
step('$enter'(Goal), Module, Level, Goals, Template, Stream) :-
    !,
    (   Goal = (A ; B)
    ->  disjunction(A, B, Module, Level, Goals, Template, Stream)
    ;   kind(Module, Goal, Kind),
        enter(Kind, Goal, Module, Goals, Template, Stream)
    ).
step(Goal, Module, Level, Goals, Template, Stream) :-
    kind(Module, Goal, Kind),
    (   Kind \== call, found_apart(Kind, Module, Goal, Goals-Template, Variables, Found)
    ->  step('$each'(Found, Variables, true, fail), Module, Level, Goals, Template, Stream)
    ;   enter(Kind, Goal, Module, Goals, Template, Stream)
    ).

disjunction(A, Else, Module, Level, Goals, Template, Stream) :-
    (   nonvar(A), A = (If -> Then)
    ->  term_variables(If, Variables),
        condition(Module, If, Variables, Found),
        step('$each'(Found, Variables, Then, Else), Module, Level, Goals, Template, Stream)
    ;   nonvar(A), A = (If *-> Then)
    ->  term_variables(If, Variables),
        apart(false, [in(Module, 0, call(If))], Variables, Found),
        step('$each'(Found, Variables, Then, Else), Module, Level, Goals, Template, Stream)
    ;   either(solve([in(Module, Level, A)|Goals], Template),
               solve([in(Module, Level, Else)|Goals], Template), none, Stream)
    ).

		 /*******************************
		 *       GOALS SOLVED APART     *
		 *******************************/

%   The first answer of Goal. A test of a variable or two is left as it is,
%   so that what follows it knows their values.
condition(Module, Goal, Variables, Stream) :-
    memo(abl_states, condition(Module, Goal, Variables), Stream,
         ( apart(false, [in(Module, 1, call(Goal)), in(Module, 1, !)], Variables, Cut),
           once(followed(Cut, 1, [], Found)),
           test_node(Found, Stream) )).

%   Fails if Goal is better solved together with what follows it.
found_apart(Kind, Module, Goal, Goals-Template, Variables, Found) :-
    (   Kind = builtin(Needs)
    ->  Needs == all, \+ ground(Goal), first_view(Goal, _)
    ;   Kind == native
    ->  first_view(Goal, _)
    ;   true
    ),
    (   known_answers(Module, Goal, Variables, Found)
    ->  true
    ;   \+ last_call(Goals, Template),
        summary(Module, Goal, Variables, Found)
    ).

%   Its answers are the caller's. Solving it in place lets accumulators merge.
last_call([], Template) :-
    term_variables(Template, Variables),
    Variables == Template.

%   Without views, a goal that reads no symbol runs at full speed.
known_answers(Module, Goal, Variables, Found) :-
    functor(Goal, Name, Arity, _),
    \+ reads_symbols(Name, Arity),
    \+ first_view(Goal, _),
    term_variables(Goal, Variables),
    (   known_stream(Module:Goal, Variables, Found)
    ->  true
    ;   assertz(reads_symbols(Name, Arity)),
        fail
    ).

%   Fails if Goal may have several answers, or if another call like it had.
summary(Module, Goal, Variables, Stream) :-
    nb_getval(abl_strict, false),
    call_mode(Goal, Mode),
    \+ nondeterministic(Mode),
    term_variables(Goal, Variables),
    memo(abl_states, summary(Module, Goal), Stream,
         (   catch(apart(true, [in(Module, 0, '$enter'(Goal))], Variables, Found), several, fail),
             summarised(Found, Variables, Stream)
         ->  true
         ;   Stream = several
         )),
    (   Stream == several
    ->  Goal \= (_ ; _), assertz(nondeterministic(Mode)), fail
    ;   true
    ).

call_mode(Goal, Mode) :-
    Goal =.. [Name|Arguments],
    maplist(argument_mode, Arguments, Modes),
    Mode =.. [Name|Modes].

argument_mode(Argument, Mode) :-
    (   var(Argument)
    ->  Mode = (-)
    ;   Argument = _:Closure, callable(Closure)
    ->  functor(Closure, Mode, _, _)
    ;   Mode = (+)
    ).

summarised(Found, Variables, Stream) :-
    diagram(Found, Diagram, Leaves),
    \+ ( member([_|Rest], Leaves), Rest \== [], Rest \= error(_) ),
    (   passes_on_inputs(Diagram, Leaves)
    ->  apart(false, [in(user, 0, '$each'(Found, Variables, '$know'(Variables), fail))], Variables,
              Known),
        summarised(Known, Variables, Stream)
    ;   \+ ( ground(Leaves), maplist(only, _, Leaves) )
    ->  test_node(Found, Diagram, Leaves, Stream)
    ;   deeper_than(1, Found), may_be_node(Leaves), merges(Diagram, Leaves)
    ->  node(Diagram, Leaves, Variable), choice(Variable, Leaves, Stream)
    ;   answer_list(Found, Stream)
    ).

only(Answer, [Answer]).

%   A node with a value for nearly every path would only be read all at once.
merges(Diagram, Leaves) :-
    append(Diagram, Cells),
    length(Cells, Branches),
    length(Leaves, Values),
    3 * Values < 2 * Branches.

%   The answers hold views, but only plain values of what the call reads anyway.
passes_on_inputs(Diagram, Leaves) :-
    first_view(Leaves, _),
    findall(Variable, member([Variable|_], Diagram), All),
    sort(All, Read),
    forall(( member(Leaf, Leaves), sub_term(View, Leaf), nonvar(View), View = '$view'(Variable, _) ),
           ( memberchk(Variable, Read), children(View, Children), \+ first_view(Children, _) )).

test_node(Found, Stream) :-
    (   deeper_than(2, Found)
    ->  diagram(Found, Diagram, Leaves), test_node(Found, Diagram, Leaves, Stream)
    ;   Stream = Found
    ).

test_node(Found, Diagram, Leaves, Stream) :-
    (   deeper_than(2, Found), may_be_node(Leaves)
    ->  node(Diagram, Leaves, Variable), branching(Variable, Leaves, Stream)
    ;   Stream = Found
    ).

%   Views in an answer depend on what the call has read, which a node would hide.
may_be_node(Leaves) :-
    \+ first_view(Leaves, _),
    \+ in_cycle.

node(Diagram, Leaves, Variable) :-
    new_node(Diagram, Leaves, Variable),
    (   nb_getval(abl_node_limit, Most), Variable > Most
    ->  throw(too_many_nodes)
    ;   true
    ).

		 /*******************************
		 *          PREDICATES          *
		 *******************************/

%!  enter(+Kind, +Goal, +Module, +Goals, +Template, -Stream) is det.
%
%   kinds.pl describes Kind.

enter(call, Goal, Module, Goals, Template, Stream) :-
    Goal =.. [call, Closure|Extra],
    strip_module(Module:Closure, Own, Plain),
    (   callable(Plain), Plain \= '$view'(_, _), Plain \= _:_
    ->  Plain =.. Parts, append(Parts, Extra, All), Called =.. All,
        (   noting_cuts(Called, Same), Same == Called
        ->  level(Goals, Level), solve([in(Own, Level, Called)|Goals], Template, Stream)
        ;   alternatives([Called], body(Own), true, Goals, Template, Stream)
        )
    ;   enter(native, Goal, Module, Goals, Template, Stream)
    ).
enter(builtin(Needs), Goal, Module, Goals, Template, Stream) :-
    (   needed(Needs, Goal, View)
    ->  again(View, Goal, Module, Goals, Template, Stream)
    ;   provided(Goal, Goals, Template, Stream)
    ).
enter(native, Goal, Module, Goals, Template, Stream) :-
    (   first_view(Goal, View)
    ->  check_arguments(Goal), again(View, Goal, Module, Goals, Template, Stream)
    ;   term_variables(Goal, Variables),
        decision_tree(Module:Goal, Variables, Found),
        level(Goals, Level),
        step('$each'(Found, Variables, true, fail), Module, Level, Goals, Template, Stream)
    ).
enter(tabled, Goal, Module, Goals, Template, Stream) :-
    term_variables(Goal, Variables),
    table_stream(Goal, goal_stream(Module, '$clause'(Goal, _), Variables), Found),
    level(Goals, Level),
    step('$each'(Found, Variables, true, fail), Module, Level, Goals, Template, Stream).
enter(clauses(Definition, Cuts), Goal, Module, Goals, Template, Stream) :-
    candidates(Definition, Module, Goal, Head, Clauses, Blocking),
    (   Blocking = [View|_]
    ->  again(View, Goal, Module, Goals, Template, Stream)
    ;   alternatives(Clauses, clause_body(Definition, Head), Cuts, Goals, Template, Stream)
    ).

again(View, Goal, Module, Goals, Template, Stream) :-
    level(Goals, Level),
    branch(View, [in(Module, Level, '$enter'(Goal))|Goals], Template, Stream).

%   No cut in Goals has a higher level than the first of them.
level([], 0).
level([in(_, Level, _)|_], Level).

%   `call(Body, Choice, Module, Goal)` gives what each of Choices runs.
alternatives(Choices, Body, Cuts, Goals, Template, Stream) :-
    level(Goals, Outer),
    (   Cuts == true
    ->  Level is Outer + 1, Stop = Level
    ;   Level = Outer, Stop = none
    ),
    each_choice(Choices, chosen(Body, Level, Goals, Template), Stop, Stream).

each_choice([], _, _, []).
each_choice([Choice|Choices], Run, Stop, Stream) :-
    (   Choices == [], Stop == none
    ->  call(Run, Choice, Stream)
    ;   either(call(Run, Choice), each_choice(Choices, Run, Stop), Stop, Stream)
    ).

chosen(Body, Level, Goals, Template, Choice, Stream) :-
    call(Body, Choice, Module, Goal),
    solve([in(Module, Level, Goal)|Goals], Template, Stream).

body(Module, Goal, Module, Goal).

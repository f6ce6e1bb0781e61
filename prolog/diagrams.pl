:- module(diagrams, [start_diagrams/3, next_diagrams/1]).

/** <module> The diagrams of a rule file's roots, made a little at a time

Symbolic execution runs in an engine of its own, which reports how much work
it has done. So Python can show progress, and stop it at any point.
*/

:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(abduce).
:- use_module(clauses).
:- use_module(faults).
:- use_module(sharing).
:- use_module(streams).
:- use_module(symbolic).
:- use_module(tables).
:- use_module(views).

:- dynamic running/1.

%!  start_diagrams(+Program, +Roots, +Options) is det.
%
%   Roots are nodes of sharing.pl. symbolic.pl describes Options.

start_diagrams(Program, Roots, Options) :-
    forall(retract(running(Old)), catch(engine_destroy(Old), error(_, _), true)),
    nb_getval(abl_last_node, Last),
    engine_create(Reply, evaluate(Program, Last, Roots, Options, Reply), Engine),
    assertz(running(Engine)).

%!  next_diagrams(-Reply:dict) is det.
%
%   One of these, of which the last two end the work:
%
%     - `inferences`: how many have been made so far.
%     - `diagram` and `leaves`: those of the next root.
%     - `variables`: the nodes and the cycles of atoms that the diagrams read.
%     - `refusal`: why the next root cannot be done. With `lazy`, a strict
%       evaluation may do better.

next_diagrams(Reply) :-
    running(Engine),
    engine_next(Engine, Reply).

evaluate(Program, Last, Roots, Options, Reply) :-
    nb_setval(abl_last_node, Last),
    catch(( start_symbolic(Program, Options),
            forall(member(Root, Roots), ( root(Program, Root, Own), engine_yield(Own) )),
            findall([Variable, Size, Diagram], node_diagram(Variable, Size, Diagram), Nodes),
            findall(Atoms, cycle(Atoms), Cycles),
            format(string(Packed), "~w", [[Nodes, Cycles]]),
            Reply = _{variables: Packed} ),
          Error,
          refusal(Error, Reply)).

refusal(Error, _{refusal: Reason, lazy: Lazy}) :-
    truth(Error == too_many_nodes, Lazy),
    (   Error = gave_up(Reason)
    ->  true
    ;   Lazy == true
    ->  Reason = "its calls have too many distinct arguments"
    ;   Error = error(resource_error(_), _)
    ->  Reason = "symbolic execution runs out of memory"
    ;   format(string(Reason), "symbolic execution stops at ~W", [Error, [max_depth(6)]])
    ).

root(program(Module, _, _), Root, _{diagram: Packed, leaves: Described}) :-
    node_goal(Root, goal(Place, Template, Goal)),
    goal_stream(Module, Goal, Template, Stream),
    answer_set(Stream, Sets),
    diagram(Sets, Diagram, Leaves),
    format(string(Packed), "~w", [Diagram]),
    maplist(described(Place), Leaves, Described).

described(_, error(too_many_answers), _) :-
    !,
    give_up("a goal in it has too many answers", []).
described(Place, error(Error), Fault) :-
    !,
    catch(blame(Place, throw(Error)), fault(_, Message), true),
    (   Place = File:Line
    ->  Fault = _{fault: Message, file: File, line: Line}
    ;   Fault = _{fault: Message}
    ).
described(_, Answers, [Cut|Texts]) :-
    (   selectchk('$cut', Answers, Labels)
    ->  Cut = true
    ;   Cut = false, Labels = Answers
    ),
    maplist(label_text, Labels, Texts).

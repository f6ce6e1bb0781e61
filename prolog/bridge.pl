:- module(bridge, [answer/2]).

/** <module> The one entry that Python calls

A request is one term and its reply is the text of a JSON object,
because pyswip moves one string far faster and more faithfully than terms.
A process holds one program.
*/

:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- use_module(library(http/json)).
:- use_module(abduce).
:- use_module(faults).
:- use_module(program).
:- use_module(sharing).
:- use_module(vetting).
:- autoload(diagrams, [start_diagrams/3, next_diagrams/1]).
:- autoload(outline, [outline/3, spellings/2]).
:- autoload(theory, [theory/3]).

:- set_prolog_flag(debug_on_error, false).
:- set_prolog_flag(stack_limit, 536_870_912).
:- set_prolog_flag(table_space, 536_870_912).

%!  answer(+Request, -Reply:string) is det.

answer(Request, Reply) :-
    catch(without_chance(reply(Request, Dict)), Fault, fault_reply(Fault, Dict)),
    with_output_to(string(Reply), json_write_dict(current_output, Dict, [width(0)])).

reply(load(Text, File, Trust), Summary) :-
    atom_string(Path, File),
    load_program(Text, Path, Trust, Program, Summary),
    nb_setval(abl_program, Program),
    watch_spelling.
reply(branch(Name, Forks), _{forks: Done, codes: Packed, leaves: Leaves}) :-
    nb_getval(abl_program, Program),
    program_goal(Program, Name, Goal),
    get_time(Now),
    Deadline is Now + 0.5,
    until(Forks, Deadline, branch(Program, Goal), Nested),
    length(Nested, Done),
    append(Nested, Outcomes),
    packed(Outcomes, Packed, Leaves).
reply(theory(Request), Reply) :-
    nb_getval(abl_program, Program),
    arg(1, Program, Module),
    theory(Module, Request, Reply).
reply(outline(Text), _{tree: Tree}) :-
    nb_getval(abl_program, Program),
    arg(1, Program, Module),
    outline(Module, Text, Tree).
reply(spellings, _{spellings: Spellings}) :-
    nb_getval(abl_program, Program),
    arg(1, Program, Module),
    spellings(Module, Spellings).
reply(share, Roots) :-
    nb_getval(abl_program, Program),
    start_sharing(Program, Roots).
reply(node(Node, Closed, Root, Forks), _{forks: Done, codes: Packed, values: Values}) :-
    nb_getval(abl_program, Program),
    maplist(close_node, Closed),
    get_time(Now),
    Deadline is Now + 0.5,
    until(Forks, Deadline, node_fork(Program, Node), Results),
    length(Results, Done),
    pairs_keys_values(Results, NestedCodes, NestedNew),
    append(NestedCodes, Codes),
    append(NestedNew, New),
    with_output_to(string(Packed), write(Codes)),
    (   Root == true
    ->  maplist(leaf, New, Values)
    ;   length(New, Values)
    ).
reply(diagrams(Roots, Options), Reply) :-
    nb_getval(abl_program, Program),
    start_diagrams(Program, Roots, Options),
    next_diagrams(Reply).
reply(next_diagrams, Reply) :-
    next_diagrams(Reply).
reply(size(Name), _{size: Size}) :-
    nb_getval(abl_program, Program),
    declared_size(Program, Name, Size).
reply(worlds(Nodes, Worlds), _{worlds: Results}) :-
    nb_getval(abl_program, Program),
    get_time(Now),
    Deadline is Now + 0.5,
    until(Worlds, Deadline, world_leaves(Program, Nodes), Results).

%   The number in the fact `circuit_limit/1` or `top_k/1`, or `null`.

declared_size(program(Module, _, _), Name, Size) :-
    Head =.. [Name, Own],
    findall(Own-Body, clause(Module:Head, Body), Declared),
    (   Declared == []
    ->  Size = null
    ;   Declared = [Size-true], integer(Size), between(1, 100_000_000, Size)
    ->  true
    ;   fault(nowhere, "write one fact ~w(N), with N from 1 to 100,000,000", [Name])
    ).

node_fork(Program, Node, Fork, Codes-New) :-
    shared_branch(Program, Node, Fork, Codes, New).

world_leaves(Program, Nodes, Codes, Leaves) :-
    world_outcomes(Program, Nodes, Codes, Outcomes),
    findall([Position, Leaf],
            ( nth0(Position, Outcomes, Outcome), Outcome \== answers(false, []),
              leaf(Outcome, Leaf) ),
            Leaves).

%   Replying early and often lets Python tell a long job from an endless one.
until([], _, _, []).
until([Job|Jobs], Deadline, Goal, [Result|Rest]) :-
    call(Goal, Job, Result),
    get_time(Now),
    (   Now < Deadline
    ->  until(Jobs, Deadline, Goal, Rest)
    ;   Rest = []
    ).

%   A need is minus its variable. Answers are a position in Leaves.
packed(Outcomes, Packed, Leaves) :-
    sort(Outcomes, Distinct),
    exclude(subsumes_term(need(_)), Distinct, Answers),
    setup_call_cleanup(
        trie_new(Trie),
        ( forall(nth0(Position, Answers, Answer), trie_insert(Trie, Answer, Position)),
          maplist(code(Trie), Outcomes, Codes) ),
        trie_destroy(Trie)),
    with_output_to(string(Packed), write(Codes)),
    maplist(leaf, Answers, Leaves).

code(_, need(Variable), Code) :-
    !,
    Code is -Variable.
code(Trie, Answers, Position) :-
    trie_lookup(Trie, Answers, Position).

leaf(answers(Cut, Labels), [Cut|Texts]) :-
    maplist(label_text, Labels, Texts).
leaf(fault(Place, Message, World), Reply) :-
    fault_reply(fault(Place, Message, World), Reply).

fault_reply(fault(Place, Message), Reply) :-
    !,
    (   Place = File:Line
    ->  Reply = _{fault: Message, file: File, line: Line}
    ;   Reply = _{fault: Message}
    ).
fault_reply(fault(Place, Message, World), Reply) :-
    !,
    fault_reply(fault(Place, Message), Placed),
    findall([Variable, Text],
            ( arg(Variable, World, Value), nonvar(Value), Value \== '$empty',
              label_text(Value, Text) ),
            Known),
    Reply = Placed.put(known, Known).
fault_reply(Error, _{fault: Message}) :-
    format(string(Message), "SWI-Prolog could not handle this file: ~W", [Error, [max_depth(8)]]).

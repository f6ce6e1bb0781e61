:- module(sharing, [ install_sharing/3, start_sharing/2, shared_branch/5, close_node/1,
                     world_outcomes/4, node_goal/2, forget_tables/1 ]).

/** <module> Tabled calls as variables of their own

A *node* is a goal that is grounded by itself: a clause of target or
inconsistent, or one call of a tabled predicate. Its value is its set of
answers. A goal that makes such a call does not run it, but reads its value
as it would read a symbol's, so the call's tree is built once and shared.

Nodes are numbered after the variables of abduce.pl. A node is *open* while
its tree is being built. A call of an open node is a cycle, and ordinary
tabling solves it on the spot.
*/

:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(occurs)).
:- use_module(library(prolog_wrap)).
:- use_module(library(varnumbers)).
:- use_module(abduce).
:- use_module(clauses).

:- public shared/3, read_node/2, frozen/2.

:- dynamic node/2, open_node/1, node_value/3.

:- initialization(nb_setval(abl_nodes, off)).

%!  install_sharing(+Module, +Items, -Tabled:boolean) is det.
%
%   Intercept the tabled predicates, and store each clause that may become a
%   node by itself as `'$clause'(Head, Number)`.

install_sharing(Module, Items, Tabled) :-
    dynamic([Module:'$clause'/2, Module:'$cuts'/1, Module:'$mentioned'/1, Module:'$local'/2,
             Module:'$table_kind'/2]),
    include(subsumes_term(clause(_, _, _)), Items, Clauses),
    findall(Head-Kind, ( member(directive(_, table(Spec)), Items), tabled(Spec, Head, Kind) ),
            Tables),
    truth(Tables \== [], Tabled),
    forall(( member(Name, [target, inconsistent, tnot]), once(mentions(Clauses, Name)) ),
           assertz(Module:'$mentioned'(Name))),
    forall(nth1(Number, Clauses, Item), store(Module, Tables, Number, Item)),
    forall(member(Head-Declared, Tables),
           (   (   \+ \+ ( member(clause(_, Rule, _), Clauses), Rule = (_ => _), head(Rule, Head) )
               ->  Kind = opaque
               ;   Kind = Declared
               ),
               assertz(Module:'$table_kind'(Head, Kind)),
               wrap_predicate(Module:Head, shared, Wrapped,
                              sharing:shared(Module:Head, Kind, Wrapped)) )).

%   The answers of a `plain` table are just those of its clauses.
tabled(Spec, Head, Kind) :-
    (   is_list(Spec)
    ->  member(Part, Spec), tabled(Part, Head, Kind)
    ;   Spec = (First, Second)
    ->  tabled([First, Second], Head, Kind)
    ;   Spec = (Part as _)
    ->  tabled(Part, Head, _), Kind = opaque
    ;   Spec = Name/Arity
    ->  functor(Head, Name, Arity), Kind = plain
    ;   Spec = Name//Visible
    ->  Arity is Visible + 2, functor(Head, Name, Arity), Kind = plain
    ;   functor(Spec, Name, Arity), functor(Head, Name, Arity), Kind = opaque
    ).

mentions(Clauses, Name) :-
    member(clause(_, Clause, _), Clauses),
    body(Clause, Body),
    sub_term(Part, Body),
    callable(Part),
    functor(Part, Name, _).

store(Module, Tables, Number, Item) :-
    Item = clause(_, Clause, Weight),
    head(Clause, Head),
    (   Clause = (_ :- Body),
        (   \+ \+ memberchk(Head-plain, Tables)
        ;   \+ \+ memberchk(Head, [inconsistent, target(_), target(_, _)])
        )
    ->  switched(Weight, Item, Number, (_ :- Switched)),
        assertz(Module:('$clause'(Head, Number) :- Switched)),
        noting_cuts(Body, Noting),
        assertz(Module:('$local'(Head, Number) :- Noting)),
        (   Noting == Body
        ->  true
        ;   assertz(Module:'$cuts'(Head))
        )
    ;   Head == inconsistent
    ->  assertz(Module:'$mentioned'(inconsistent))
    ;   true
    ).

		 /*******************************
		 *            ROOTS             *
		 *******************************/

%!  start_sharing(+Program, -Roots:dict) is det.
%
%   Forget all nodes, and make those of the constraints and of each part of
%   the label. A root is `[Node, Clause]`. It ignores the weight of the
%   clause with that number, which its reader must apply. Clause is 0 if the
%   node stands for a whole predicate, switches included.

start_sharing(program(Module, Domains, _), _{constraints: Constraints, parts: Parts}) :-
    maplist(retractall, [node(_, _), open_node(_), node_value(_, _, _)]),
    trie_new(Trie),
    nb_setval(abl_known, Trie),
    nb_setval(abl_tables, true),
    functor(Domains, _, Count),
    nb_setval(abl_last_node, Count),
    (   Module:'$cuts'(inconsistent)
    ->  whole_root(Module, inconsistent, true, Constraints)
    ;   roots(Module, inconsistent, true, Constraints)
    ),
    findall(Roots, ( part(Module, Head, Label), roots(Module, Head, Label, Roots) ), Parts).

part(Module, Head, Label) :-
    (   Module:'$parts'(First, Last)
    ->  between(First, Last, Part), Head = target(Part, Label)
    ;   Head = target(Label)
    ).

roots(Module, Head, Label, Roots) :-
    functor(Head, Name, _),
    (   ( Module:'$mentioned'(Name) ; predicate_property(Module:Head, tabled) )
    ->  whole_root(Module, Head, Label, Roots)
    ;   findall([Node, Number],
                ( clause(Module:'$local'(Head, Number), _),
                  Module:'$place'(Number, Place),
                  new_node(Place, Label, '$local'(Head, Number), Node) ),
                Roots)
    ).

whole_root(Module, Head, Label, [[Node, 0]]) :-
    place(Module, Head, Place),
    new_node(Place, Label, Head, Node).

%   A goal with one possible answer need not look for a second proof.
new_node(Place, Template, Goal, Node) :-
    nb_getval(abl_last_node, Last),
    Node is Last + 1,
    nb_setval(abl_last_node, Node),
    (   ground(Template), \+ noting(Goal)
    ->  Call = once(Goal)
    ;   Call = Goal
    ),
    assertz(node(Node, goal(Place, Template, Call))).

%   After a first proof, a target clause may still reach its cut.
noting('$local'(Head, _)) :-
    nb_getval(abl_program, program(Module, _, _)),
    \+ \+ Module:'$cuts'(Head).

place(Module, Head, Place) :-
    (   findall(Number, clause(Module:'$clause'(Head, Number), _), [First|_])
    ->  Module:'$place'(First, Place)
    ;   Place = nowhere
    ).

		 /*******************************
		 *         SHARED CALLS         *
		 *******************************/

%!  shared(:Head, +Kind, :Tabled) is nondet.
%
%   What a call of a tabled predicate runs.

shared(Module:Head, Kind, Tabled) :-
    (   b_getval(abl_nodes, Known), Known \== off,
        term_attvars(Head, []),
        call_node(Module, Head, Kind, Node),
        \+ open_node(Node)
    ->  read_node(Node, Head)
    ;   nb_setval(abl_tables, true),
        call(Tabled)
    ).

call_node(Module, Head, Kind, Node) :-
    nb_getval(abl_known, Trie),
    (   trie_lookup(Trie, call(Head), Node)
    ->  true
    ;   place(Module, Head, Place),
        call_goal(Kind, Module, Head, Template, Goal),
        new_node(Place, Template, Goal, Node),
        trie_insert(Trie, call(Head), Node)
    ).

%   A test holds if any of its clauses does, so each of them is a node too.
call_goal(plain, Module, Head, Head, (lists:member(Node, Nodes), sharing:read_node(Node, Head))) :-
    ground(Head),
    \+ Module:'$cuts'(Head),
    findall(Number, clause(Module:'$clause'(Head, Number), _), Numbers),
    Numbers = [_, _|_],
    !,
    findall(Own,
            ( member(Number, Numbers),
              Module:'$place'(Number, Place),
              new_node(Place, Head, '$clause'(Head, Number), Own) ),
            Nodes).
call_goal(Kind, _, Head, Template, Goal) :-
    (   Kind == plain
    ->  Call = '$clause'(Head, _)
    ;   Call = Head
    ),
    (   ground(Head)
    ->  Template = Head, Goal = Call
    ;   Goal = (Call, sharing:frozen(Head, Template))
    ).

frozen(Answer, Frozen) :-
    (   ground(Answer)
    ->  Frozen = Answer
    ;   copy_term_nat(Answer, Copy),
        numbervars(Copy, 0, _),
        Frozen = '$open'(Copy)
    ).

read_node(Node, Head) :-
    b_getval(abl_nodes, Known),
    (   memberchk(Node-Value, Known)
    ->  true
    ;   need(Node)
    ),
    (   Value = answers(_, Answers)
    ->  member(Frozen, Answers),
        (   Frozen = '$open'(Numbered)
        ->  varnumbers(Numbered, Head)
        ;   Head = Frozen
        )
    ;   Value = fault(At, Message, _),
        nb_setval(abl_inherited, Value),
        throw(fault(At, Message))
    ).

		 /*******************************
		 *           BRANCHING          *
		 *******************************/

%!  node_goal(+Node, -Goal) is det.

node_goal(Node, Goal) :-
    node(Node, Goal),
    !.

%!  close_node(+Node) is det.

close_node(Node) :-
    retractall(open_node(Node)).

%!  shared_branch(+Program, +Node, +Fork, -Codes, -New) is det.
%
%   As branch/4, for a node. A code is minus the variable that is needed, or
%   else a value of the node. New describes the values not met before. A
%   fault is a value too, since no caller may ever reach it.

shared_branch(Program, Node, Fork, Codes, New) :-
    (   open_node(Node)
    ->  true
    ;   assertz(open_node(Node))
    ),
    node(Node, Goal),
    Program = program(Module, Domains, _),
    functor(Domains, _, Count),
    functor(World, world, Count),
    findall(Outcome,
            ( child(Fork, Count, Domains, World, Known),
              b_setval(abl_nodes, Known),
              forget_tables(Module),
              outcome_or_fault(Module, Goal, World, Outcome) ),
            Outcomes),
    nb_getval(abl_known, Trie),
    foldl(code(Trie, Node), Outcomes, Codes, New, []).

child(root, _, _, _, []).
child(fork(Path, Variable, Codes), Count, Domains, World, Known) :-
    foldl(know(Count, Domains, World), Path, [], Before),
    member(Code, Codes),
    know(Count, Domains, World, Variable-Code, Before, Known).

know(Count, Domains, World, Variable-Code, Before, Known) :-
    (   Variable =< Count
    ->  assign(Domains, World, Variable-Code),
        Known = Before
    ;   once(node_value(Variable, Code, Value)),
        Known = [Variable-Value|Before]
    ).

%!  forget_tables(+Module) is det.
%
%   Tables that were filled under other values of the symbols must go.

forget_tables(Module) :-
    (   ( nb_getval(abl_tables, true) ; Module:'$mentioned'(tnot) )
    ->  abolish_module_tables(Module),
        nb_setval(abl_tables, false)
    ;   true
    ).

%!  world_outcomes(+Program, +Nodes, +Codes, -Outcomes) is det.
%
%   Run each of Nodes, with nothing shared, where the variables have Codes.

world_outcomes(program(Module, Domains, _), Nodes, Codes, Outcomes) :-
    functor(Domains, _, Count),
    functor(World, world, Count),
    foldl(know_next(Domains, World), Codes, 1, _),
    forget_tables(Module),
    findall(Outcome,
            ( member(Node, Nodes), node(Node, Goal), outcome_or_fault(Module, Goal, World, Outcome) ),
            Outcomes).

know_next(Domains, World, Code, Variable, Next) :-
    assign(Domains, World, Variable-Code),
    Next is Variable + 1.

%   A fault in a shared call keeps its own place and values.
%   An endless rule is reported at once: it would take its time at every leaf.
outcome_or_fault(Module, Goal, World, Outcome) :-
    nb_delete(abl_inherited),
    Fault = fault(_, Message, _),
    catch(outcome(Module, Goal, World, Outcome), Fault,
          (   sub_string(Message, _, _, _, "does not end")
          ->  throw(Fault)
          ;   nb_current(abl_inherited, Outcome), arg(2, Outcome, Message)
          ->  true
          ;   Outcome = Fault
          )).

code(_, _, need(Variable), Code, New, New) :-
    !,
    Code is -Variable.
code(Trie, Node, Outcome, Code, New, Rest) :-
    (   Outcome = fault(At, Message, _)
    ->  Value = fault(At, Message)
    ;   Value = Outcome
    ),
    (   trie_lookup(Trie, value(Node, Value), Code)
    ->  New = Rest
    ;   (   trie_lookup(Trie, values(Node), Code)
        ->  true
        ;   Code = 0
        ),
        Count is Code + 1,
        trie_update(Trie, values(Node), Count),
        trie_insert(Trie, value(Node, Value), Code),
        assertz(node_value(Node, Code, Outcome)),
        New = [Outcome|Rest]
    ).

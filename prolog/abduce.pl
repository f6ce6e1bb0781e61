:- module(abduce, [branch/4, assign/3, outcome/4, need/1, label_text/2]).

/** <module> Grounding unmodified Prolog

Run a goal with some variables known. Either it ends, and its answers hold
whatever the other variables are, or it reads an unknown one. Then branch
over that variable's values and run it again. The result is an exact
decision tree over just the variables that the goal reads, whatever cuts,
negation or findall/3 it uses.

Variables are numbered from 1: the symbols, then a switch for each weighted
clause. A path is a list of `Variable-Code`. A code is the position of a
value in its domain, from 0, or the value itself for a `number` symbol. The
code `empty`, or one past the domain, is for a symbol that has no fact at all.
*/

:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(faults).

:- public value/2, note_cut/0, note_place/1.

%!  value(+Variable, ?Value) is semidet.
%
%   The body of every symbol and switch.

value(Variable, Value) :-
    b_getval(abl_world, World),
    arg(Variable, World, Known),
    (   nonvar(Known)
    ->  Known \== '$empty', Value = Known
    ;   need(Variable)
    ).

%!  need(+Variable)
%
%   End this run. The need is stored as well as thrown, because a rule may
%   catch everything.

need(Variable) :-
    (   nb_getval(abl_need, 0)
    ->  nb_setval(abl_need, Variable)
    ;   true
    ),
    throw(abl_need).

note_cut :-
    nb_setval(abl_cut, true).

%   For a goal of several clauses: which of them a fault is to be blamed on.
note_place(Place) :-
    nb_setval(abl_place, Place).

%!  branch(+Program, +Goal, +Fork, -Outcomes) is det.
%
%   Fork is `root`, `world(Path)` for the node at Path, or `fork(Path, Variable,
%   Codes)` for its children. Goal is `goal(Place, Template, Call)`. Each outcome is
%   `need(Variable)` or `answers(Cut, Answers)`, where Cut tells whether a
%   target clause passed a cut.

branch(program(Module, Domains, Tabled), Goal, Fork, Outcomes) :-
    functor(Domains, _, Count),
    functor(World, world, Count),
    findall(Outcome,
            ( child(Fork, Domains, World),
              (   Tabled == true
              ->  abolish_module_tables(Module)
              ;   true
              ),
              outcome(Module, Goal, World, Outcome) ),
            Outcomes).

child(root, _, _).
child(world(Path), Domains, World) :-
    maplist(assign(Domains, World), Path).
child(fork(Path, Variable, Codes), Domains, World) :-
    maplist(assign(Domains, World), Path),
    member(Code, Codes),
    assign(Domains, World, Variable-Code).

%!  assign(+Domains, +World, +Step) is det.
%
%   Make one step of a path known in World.

assign(Domains, World, Variable-Code) :-
    arg(Variable, Domains, Domain),
    (   Code == empty
    ->  Value = '$empty'
    ;   Domain == number
    ->  Value = Code
    ;   Position is Code + 1,
        arg(Position, Domain, Value)
    ->  true
    ;   Value = '$empty'
    ),
    arg(Variable, World, Value).

%!  outcome(+Module, +Goal, +World, -Outcome) is det.

outcome(Module, goal(Place, Template, Call), World, Outcome) :-
    b_setval(abl_world, World),
    nb_setval(abl_need, 0),
    nb_setval(abl_cut, false),
    note_place(Place),
    catch(blame(Place, answers(Template, Module:Call, Found)),
          fault(_, Message),
          ( nb_getval(abl_place, At), throw(fault(At, Message, World)) )),
    nb_getval(abl_need, Need),
    (   Need > 0
    ->  Outcome = need(Need)
    ;   ground(Found)
    ->  nb_getval(abl_cut, Cut),
        sort(Found, Answers),
        Outcome = answers(Cut, Answers)
    ;   throw(fault(Place, "this rule leaves its label unbound", World))
    ).

%   Once a need is known the run is void, and so is anything it throws. A
%   rule that catches the inference limit's exception is caught by the count.
answers(Template, Goal, Found) :-
    statistics(inferences, Before),
    catch(findall(Template, Goal, Found), Error,
          ( nb_getval(abl_need, 0) -> throw(Error) ; true )),
    statistics(inferences, After),
    inference_limit(Limit),
    (   After - Before < Limit - 100
    ->  true
    ;   throw(error(resource_error(inferences), _))
    ).

%!  label_text(+Term, -Text) is det.
%
%   How a table spells Term. Floats lose their last digits and whole ones
%   their point, so that 0.1 + 0.2 is 0.3 and 6 / 2.0 is 3.

label_text(Term, Text) :-
    (   number(Term), \+ integer(Term)
    ->  Float is float(Term) + 0.0,
        format(string(Text), "~12g", [Float])
    ;   format(string(Text), "~w", [Term])
    ).

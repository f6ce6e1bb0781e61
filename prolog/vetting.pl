:- module(vetting, [vet_head/2, vet_printing/3, vet_body/4, vet_table/4,
                    watch_spelling/0, without_chance/1]).

/** <module> What a clause may do

An answer is cached for good, so it must follow from the symbols alone. And
a rule file may come from anyone, so it stays in the sandbox unless trusted.
*/

:- use_module(library(occurs)).
:- use_module(library(prolog_format)).
:- use_module(library(prolog_wrap)).
:- use_module(library(sandbox)).
:- use_module(faults).
:- autoload(library(terms), [term_factorized/3]).

:- multifile sandbox:safe_primitive/1.

sandbox:safe_primitive(abduce:value(_, _)).
sandbox:safe_primitive(abduce:note_cut).

%!  vet_head(+Place, @Head) is det.
%
%   A clause may define nothing that the system would call by itself.

vet_head(Place, Head) :-
    (   \+ callable(Head)
    ->  fault(Place, "~p cannot be the head of a clause", [Head])
    ;   mistaken(Head, Remedy)
    ->  fault(Place, "~w", [Remedy])
    ;   clock_in_head(Head)
    ->  fault(Place, "arithmetic takes cputime for the clock; give this value another name", [])
    ;   functor(Head, Name, _),
        (   sub_atom(Name, 0, _, _, $)
        ;   memberchk(Name, [:, ::, ',', ;, term_expansion, goal_expansion, attr_unify_hook,
                             attribute_goals, project_attributes, portray])
        )
    ->  fault(Place, "a rule file cannot define ~p", [Head])
    ;   true
    ).

mistaken((:- _), "a directive cannot carry a weight").
mistaken((_ ; _), "a clause has one head; write a clause for each alternative").
mistaken((_, _), "these goals have no head; a full stop before them may stand for a comma").
mistaken(Left:Right, "write a weight first and with two colons, as in `0.5 :: Head`") :-
    once(( number(Left) ; number(Right) )).

%!  vet_printing(+Place, +Trust, @Clause) is det.
%
%   library(sandbox) lets a few ways of printing pass that call any goal
%   which their format or options name.

vet_printing(Place, Trust, Clause) :-
    forall(( Trust == false, sub_term(Term, Clause), calls_back(Term, Culprit) ),
           fault(Place, "~w is not allowed in the sandbox; if you trust this file, pass --trust",
                 [Culprit])).

calls_back(Term, Name) :-
    callable(Term),
    functor(Term, Name, _, _),
    memberchk(Name, [print_message, message_to_string, term_string]).
calls_back(Term, '~W') :-
    is_of_type(text, Term),
    catch(( text_to_string(Term, Text), once(sub_string(Text, _, _, _, "~")),
            format_spec(Text, Parts) ), error(_, _), fail),
    memberchk(escape(_, _, 'W'), Parts).

%!  vet_body(+Place, +Module, +Trust, +Body) is det.

vet_body(Place, Module, Trust, Body) :-
    forall(impure(Module, Body, Culprit),
           fault(Place, "~q makes the answer depend on chance, time or stored state", [Culprit])),
    (   Trust == true
    ->  true
    ;   blame(Place, catch(safe_goal(Module:Body), error(Formal, Context),
                           unsafe(Formal, Context, Place)))
    ).

%!  vet_table(+Place, +Module, +Trust, +Modes) is det.
%
%   A table that aggregates its answers calls the predicate that it names.

vet_table(Place, Module, Trust, Modes) :-
    forall(( sub_term(Mode, Modes), compound(Mode),
             memberchk(Mode-Arity, [lattice(Named)-3, po(Named)-2]),
             once(( sub_term(Part, Named), callable(Part), Part \= _/_ )),
             functor(Part, Name, _),
             functor(Goal, Name, Arity) ),
           vet_body(Place, Module, Trust, Goal)).

unsafe(permission_error(call, sandboxed, Goal), sandbox(_, Callers), Place) :-
    !,
    once(( append(Library, Own, Callers), ( Own = [] ; Own = [Caller|_], own(Caller) ) )),
    last([Goal|Library], Qualified),
    strip_module(Qualified, _, Called),
    functor(Called, Name, Arity),
    fault(Place, "~q/~d is not allowed in the sandbox; if you trust this file, pass --trust",
          [Name, Arity]).
unsafe(instantiation_error, _, Place) :-
    !,
    fault(Place, "the sandbox cannot tell what this calls; if you trust this file, pass --trust",
          []).
unsafe(Formal, Context, _) :-
    throw(error(Formal, Context)).

%   A predicate of the rule file, or a control construct that it wrote.
own(Module:Goal) :-
    (   predicate_property(Module:Goal, dynamic)
    ;   predicate_property(Module:Goal, meta_predicate(_))
    ),
    !.

impure(Module, Body, Name/Arity) :-
    sub_term(Term, Body),
    callable(Term),
    functor(Term, Name, Arity),
    stateful(Name, Arity),
    \+ ( current_predicate(Module:Name/Arity),
         predicate_property(Module:Term, implementation_module(Module)) ).

%   Any arity counts, since call/N adds arguments. But an everyday word may be a value.
stateful(Name, _) :-
    memberchk(Name, [ assert, asserta, assertz, retract, retractall, recorda, recordz, nb_setval,
                      nb_getval, b_setval, b_getval, nb_current, gensym, random_between,
                      random_member, random_permutation, random_select, random_subseq,
                      random_numlist, randseq, randset, random_float, get_time, cputime, realtime,
                      thread_statistics, call_with_time_limit, set_prolog_flag ]).
stateful(Name, Arity) :-
    Arity > 0,
    memberchk(Name, [abolish, random, recorded, statistics]).
stateful(date, 1).
stateful(flag, 3).

%   The sandbox follows a library's clauses too, and would let these pass there.
:- wrap_predicate(sandbox:safe_primitive(Goal), clock, Safe, (\+ vetting:reads_clock(Goal), Safe)).

reads_clock(Goal) :-
    strip_module(Goal, _, Plain),
    callable(Plain),
    functor(Plain, Name, _),
    memberchk(Name, [get_time, statistics, thread_statistics, thread_property]).

%   Arithmetic reads the clock for the atom `cputime`, and that leaves no trace.
%   So no rule may come by this atom: not from a head, and not by spelling it.

holds_clock(Term) :-
    (   acyclic_term(Term)
    ->  Finite = Term
    ;   term_factorized(Term, Skeleton, Cycles),
        Finite = Skeleton-Cycles
    ),
    sub_term(Part, Finite),
    Part == cputime,
    !.

clock_in_head(symbol(_, Values)) :-
    !,
    holds_clock(Values),
    \+ ( sub_term(Word, Values), atom(Word), Word \== [], \+ current_arithmetic_function(Word) ).
clock_in_head(Head) :-
    holds_clock(Head).

%!  watch_spelling is det.
%
%   From now on, the built-ins that make atoms of text note if they make that one.
%   with_output_to/2 is left out, since wrapping it crashes SWI-Prolog 9.2.

watch_spelling :-
    forall(( member(Name, [ atom_chars, atom_codes, atom_concat, atom_string, atom_to_term,
                            atomic_concat, atomic_list_concat, downcase_atom, file_base_name,
                            file_directory_name, file_name_extension, format, format_time, name,
                            normalize_space, read_term_from_atom, sub_atom, term_to_atom,
                            text_concat ]),
             current_predicate(system:Name/Arity),
             Arity > 1,
             functor(Goal, Name, Arity) ),
           wrap_predicate(system:Goal, clock, Call,
                          ( vetting:holds_clock(Goal) -> Call ; Call, vetting:note_clock(Goal) ))).

note_clock(Goal) :-
    (   holds_clock(Goal)
    ->  nb_getval(abl_place, Place),
        nb_setval(abl_clock, [Place])
    ;   true
    ).

%!  without_chance(:Goal) is semidet.
%
%   However a rule reaches the random number generator, it changes its state.

:- meta_predicate without_chance(0).

without_chance(Goal) :-
    nb_setval(abl_place, nowhere),
    nb_setval(abl_clock, []),
    random_property(state(Before)),
    call(Goal),
    (   nb_getval(abl_clock, [Place])
    ->  fault(Place, "this spells cputime, which makes the answer depend on time", [])
    ;   random_property(state(Before))
    ->  true
    ;   nb_getval(abl_place, Place),
        fault(Place, "a random number makes the answer depend on chance", [])
    ).

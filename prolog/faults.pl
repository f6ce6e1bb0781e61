:- module(faults, [fault/3, blame/2, inference_limit/1]).

/** <module> Faults in a rule file

A fault is thrown as `fault(Place, Message)`. Place is `File:Line`, or
`nowhere` when no one clause is to blame.
*/

:- meta_predicate blame(+, 0).

%!  inference_limit(-Limit) is det.
%
%   The inferences that one goal may spend on one assignment of symbols.

inference_limit(20_000_000).

%!  fault(+Place, +Format, +Arguments)

fault(Place, Format, Arguments) :-
    copy_term_nat(Arguments, Shown),
    numbervars(Shown, 0, _, [singletons(true)]),
    format(string(Message), Format, Shown),
    throw(fault(Place, Message)).

%!  blame(+Place, :Goal) is semidet.
%
%   Run Goal once within the limits, and turn what it throws into a fault.

blame(Place, Goal) :-
    inference_limit(Limit),
    catch(call_with_inference_limit(Goal, Limit, Result), Error, explain(Place, Error)),
    !,
    (   Result == inference_limit_exceeded
    ->  fault(Place, "this rule does not end within ~D inferences", [Limit])
    ;   true
    ).

explain(_, fault(Place, Message)) :-
    !,
    throw(fault(Place, Message)).
explain(Place, error(resource_error(_), _)) :-
    !,
    fault(Place, "this rule does not end, or needs more memory than the limit", []).
explain(Place, error(existence_error(procedure, Qualified), _)) :-
    !,
    strip_module(Qualified, _, Missing),
    (   Missing = Name/Arity
    ->  true
    ;   functor(Missing, Name, Arity)
    ),
    fault(Place, "undefined predicate ~q/~d", [Name, Arity]).
explain(Place, error(context_error(nodirective, Goal), _)) :-
    callable(Goal),
    !,
    explain(Place, error(existence_error(procedure, Goal), _)).
explain(Place, error(Formal, _)) :-
    standard_error(Formal),
    !,
    error_text(error(Formal, _), Text),
    fault(Place, "~w", [Text]).
explain(Place, Ball) :-
    fault(Place, "uncaught exception ~q", [Ball]).

%   A rule may throw any term, and the messages of some others call goals.
standard_error(Formal) :-
    callable(Formal),
    functor(Formal, Name, _, _),
    memberchk(Name, [ domain_error, evaluation_error, existence_error, instantiation_error,
                      permission_error, representation_error, syntax_error, type_error,
                      uninstantiation_error ]).

error_text(Error, Text) :-
    phrase(prolog:translate_message(Error), Lines),
    with_output_to(string(Padded), print_message_lines(current_output, '', Lines)),
    normalize_space(string(Text), Padded).

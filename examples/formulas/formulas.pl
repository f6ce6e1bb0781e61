% A handwritten formula of 1, 3, 5 or 7 symbols, such as 7 - 2 * 3, and its value.
% Do * and / bind tighter than + and -, or is it read from left to right?
%
% The value '' stands for an empty cell: the formula has ended before this symbol.

symbol(Name, Values) :-
    between(1, 4, I),
    (   Name = digit(I), Values = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, '']
    ;   I < 4, Name = sign(I), Values = [+, -, *, /, '']
    ).

% Trusted: a formula starts with a digit, has one after each sign, and has no gaps.
inconsistent :- digit(1, '').
inconsistent :- sign(I, Sign), J is I + 1, digit(J, D), ( Sign == '' -> D \== '' ; D == '' ).
inconsistent :- digit(I, ''), \+ sign(I, ''), I < 4.

% The sign after digit I, and the digit after that.
next(I, Sign, J, D) :- sign(I, Sign), Sign \== '', J is I + 1, digit(J, D).

step(+, A, B, C) :- C is A + B.
step(-, A, B, C) :- C is A - B.
step(*, A, B, C) :- C is A * B.
step(/, A, B, C) :- B =\= 0, C is A rdiv B.

% Up to digit I, the finished terms make Sum, and Term may still grow.
by_precedence(I, Sum, Term, Value) :-
    (   next(I, Sign, J, D)
    ->  (   memberchk(Sign, [*, /])
        ->  step(Sign, Term, D, Longer), by_precedence(J, Sum, Longer, Value)
        ;   Finished is Sum + Term, step(Sign, 0, D, New), by_precedence(J, Finished, New, Value)
        )
    ;   Value is Sum + Term
    ).

left_to_right(I, SoFar, Value) :-
    (   next(I, Sign, J, D)
    ->  step(Sign, SoFar, D, More), left_to_right(J, More, Value)
    ;   Value = SoFar
    ).

0.5 :: target(Value) :- digit(1, D), by_precedence(1, 0, D, Value).
0.5 :: target(Value) :- digit(1, D), left_to_right(1, D, Value).

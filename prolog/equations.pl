% A handwritten equation in binary, X+Y=Z. Is it true? The grammar and the carrying are known,
% but not what "+" does to two bits.

symbol(mark(I), [0, 1, plus, equals, '']) :- between(1, 26, I).   % '' is past the end.

default_target(false).

% Trusted: the marks spell an equation.
inconsistent :- \+ equation(_, _, _).

equation(X, Y, Z) :-
    numeral(1, X, Plus), mark(Plus, plus), succ(Plus, Second),
    numeral(Second, Y, Equals), mark(Equals, equals), succ(Equals, Third),
    numeral(Third, Z, End), \+ ( mark(End, Extra), Extra \== '' ).

% The bits from position I up to Next, lowest first. Only zero itself starts with 0.
numeral(I, Bits, Next) :-
    mark(I, First), succ(I, J),
    (   First == 0
    ->  Bits = [0], Next = J
    ;   First == 1, bits(J, [1], Bits, Next)
    ).

bits(I, Higher, Bits, Next) :-
    (   mark(I, Bit), integer(Bit)
    ->  succ(I, J), bits(J, [Bit|Higher], Bits, Next)
    ;   Bits = Higher, Next = I
    ).

% Trusted: each column combines its two bits, and then the result with the carry.
target(true) :- equation(X, Y, Z), columns(X, Y, 0, Z).

columns([], [], 0, []) :- !.
columns(X0, Y0, In, Z0) :-
    \+ ( X0 == [], Y0 == [], Z0 == [] ),
    lowest(X0, A, X), lowest(Y0, B, Y), lowest(Z0, Written, Z),
    combine(A, B, Bit, Carry1),
    (   In == 1
    ->  combine(Bit, 1, Written, Carry2)
    ;   Written = Bit, Carry2 = 0
    ),
    Out is max(Carry1, Carry2),
    columns(X, Y, Out, Z).

lowest([], 0, []).
lowest([Bit|Bits], Bit, Bits).

combine(A, B, Bit, Carry) :-
    ( writes_one(A, B) -> Bit = 1 ; Bit = 0 ),
    ( carries_one(A, B) -> Carry = 1 ; Carry = 0 ).

% In doubt: the table. For which two bits is a 1 written, and for which is a 1 carried?
0.5 :: writes_one(0, 0).
0.5 :: writes_one(0, 1).
0.5 :: writes_one(1, 0).
0.5 :: writes_one(1, 1).
0.5 :: carries_one(0, 0).
0.5 :: carries_one(0, 1).
0.5 :: carries_one(1, 0).
0.5 :: carries_one(1, 1).

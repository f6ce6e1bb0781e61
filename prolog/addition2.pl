% Two handwritten two-digit numbers and a third. Which operation gives the third?

symbol(left(Place),  Ds) :- member(Place, [tens, ones]), numlist(0, 9, Ds).
symbol(right(Place), Ds) :- member(Place, [tens, ones]), numlist(0, 9, Ds).

operands(A, B) :-
    left(tens, A1), left(ones, A0), A is 10 * A1 + A0,
    right(tens, B1), right(ones, B0), B is 10 * B1 + B0.

0.5 :: target(Y) :- operands(A, B), Y is A + B.
0.5 :: target(Y) :- operands(A, B), Y is A * B.

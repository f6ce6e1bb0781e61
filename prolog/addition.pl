% Two handwritten digits and a number. Which operation gives the number?

symbol(left,  Ds) :- numlist(0, 9, Ds).
symbol(right, Ds) :- numlist(0, 9, Ds).

0.5 :: target(Y) :- left(A), right(B), Y is A + B.
0.5 :: target(Y) :- left(A), right(B), Y is A - B.
0.5 :: target(Y) :- left(A), right(B), Y is A * B.
0.5 :: target(Y) :- left(A), right(B), B > 0, A mod B =:= 0, Y is A // B.

% Two dice. Which of these house rules give the score?
symbol(first,  [1, 2, 3, 4, 5, 6]).
symbol(second, [1, 2, 3, 4, 5, 6]).

dice(A, B) :- first(A), second(B).

0.5 :: target(S) :- dice(A, B), A =\= B, S is A + B.
0.5 :: target(S) :- dice(A, A), S is 4 * A.
0.5 :: target(S) :- dice(A, A), S is 2 * A.
0.5 :: target(S) :- dice(A, B), S is max(A, B).

% Tic-tac-toe endgames: has x won? Cells are numbered row by row.
%
%     1 2 3
%     4 5 6
%     7 8 9

symbol(cell(I), [x, o, b]) :- between(1, 9, I).

default_target(lose).

% Trusted: x plays first, and takes at least three turns.
marks(P, N) :- aggregate_all(count, cell(_, P), N).
inconsistent :- marks(x, X), X < 3.
inconsistent :- marks(x, X), marks(o, O), Lead is X - O, \+ between(0, 1, Lead).

% In doubt: each of these triples may win the game.
0.5 :: target(win) :- cell(3, x), cell(4, x), cell(9, x).
0.5 :: target(win) :- cell(6, x), cell(7, x), cell(9, x).
0.5 :: target(win) :- cell(3, x), cell(8, x), cell(9, x).
0.5 :: target(win) :- cell(4, x), cell(8, x), cell(9, x).
0.5 :: target(win) :- cell(2, x), cell(6, x), cell(7, x).
0.5 :: target(win) :- cell(2, x), cell(5, x), cell(6, x).
0.5 :: target(win) :- cell(3, x), cell(5, x), cell(9, x).
0.5 :: target(win) :- cell(5, x), cell(6, x), cell(9, x).
0.5 :: target(win) :- cell(4, x), cell(5, x), cell(8, x).
0.5 :: target(win) :- cell(2, x), cell(4, x), cell(7, x).
0.5 :: target(win) :- cell(2, x), cell(5, x), cell(8, x).
0.5 :: target(win) :- cell(5, x), cell(6, x), cell(8, x).
0.5 :: target(win) :- cell(1, x), cell(3, x), cell(8, x).
0.5 :: target(win) :- cell(1, x), cell(2, x), cell(5, x).
0.5 :: target(win) :- cell(2, x), cell(4, x), cell(6, x).
0.5 :: target(win) :- cell(4, x), cell(5, x), cell(6, x).
0.5 :: target(win) :- cell(3, x), cell(5, x), cell(7, x).
0.5 :: target(win) :- cell(2, x), cell(8, x), cell(9, x).
0.5 :: target(win) :- cell(1, x), cell(4, x), cell(8, x).
0.5 :: target(win) :- cell(2, x), cell(5, x), cell(9, x).
0.5 :: target(win) :- cell(2, x), cell(7, x), cell(8, x).
0.5 :: target(win) :- cell(2, x), cell(3, x), cell(4, x).
0.5 :: target(win) :- cell(1, x), cell(5, x), cell(8, x).
0.5 :: target(win) :- cell(1, x), cell(4, x), cell(5, x).
0.5 :: target(win) :- cell(1, x), cell(8, x), cell(9, x).
0.5 :: target(win) :- cell(5, x), cell(7, x), cell(8, x).
0.5 :: target(win) :- cell(3, x), cell(5, x), cell(6, x).
0.5 :: target(win) :- cell(1, x), cell(7, x), cell(9, x).
0.5 :: target(win) :- cell(2, x), cell(6, x), cell(9, x).
0.5 :: target(win) :- cell(3, x), cell(6, x), cell(8, x).
0.5 :: target(win) :- cell(1, x), cell(6, x), cell(9, x).
0.5 :: target(win) :- cell(3, x), cell(5, x), cell(8, x).
0.5 :: target(win) :- cell(2, x), cell(5, x), cell(7, x).
0.5 :: target(win) :- cell(3, x), cell(4, x), cell(8, x).
0.5 :: target(win) :- cell(2, x), cell(6, x), cell(8, x).
0.5 :: target(win) :- cell(4, x), cell(6, x), cell(9, x).
0.5 :: target(win) :- cell(1, x), cell(7, x), cell(8, x).
0.5 :: target(win) :- cell(2, x), cell(4, x), cell(5, x).
0.5 :: target(win) :- cell(1, x), cell(2, x), cell(8, x).
0.5 :: target(win) :- cell(5, x), cell(6, x), cell(7, x).
0.5 :: target(win) :- cell(1, x), cell(2, x), cell(7, x).
0.5 :: target(win) :- cell(3, x), cell(4, x), cell(6, x).
0.5 :: target(win) :- cell(2, x), cell(3, x), cell(9, x).
0.5 :: target(win) :- cell(1, x), cell(6, x), cell(8, x).
0.5 :: target(win) :- cell(1, x), cell(2, x), cell(3, x).
0.5 :: target(win) :- cell(4, x), cell(5, x), cell(9, x).
0.5 :: target(win) :- cell(2, x), cell(7, x), cell(9, x).
0.5 :: target(win) :- cell(3, x), cell(7, x), cell(9, x).
0.5 :: target(win) :- cell(4, x), cell(7, x), cell(9, x).
0.5 :: target(win) :- cell(1, x), cell(2, x), cell(6, x).
0.5 :: target(win) :- cell(6, x), cell(8, x), cell(9, x).
0.5 :: target(win) :- cell(2, x), cell(4, x), cell(8, x).
0.5 :: target(win) :- cell(1, x), cell(4, x), cell(7, x).
0.5 :: target(win) :- cell(2, x), cell(3, x), cell(6, x).
0.5 :: target(win) :- cell(3, x), cell(6, x), cell(9, x).
0.5 :: target(win) :- cell(2, x), cell(3, x), cell(8, x).
0.5 :: target(win) :- cell(5, x), cell(7, x), cell(9, x).
0.5 :: target(win) :- cell(1, x), cell(3, x), cell(5, x).
0.5 :: target(win) :- cell(3, x), cell(4, x), cell(7, x).
0.5 :: target(win) :- cell(6, x), cell(7, x), cell(8, x).
0.5 :: target(win) :- cell(2, x), cell(4, x), cell(9, x).
0.5 :: target(win) :- cell(7, x), cell(8, x), cell(9, x).
0.5 :: target(win) :- cell(1, x), cell(5, x), cell(9, x).
0.5 :: target(win) :- cell(1, x), cell(6, x), cell(7, x).
0.5 :: target(win) :- cell(1, x), cell(5, x), cell(6, x).
0.5 :: target(win) :- cell(1, x), cell(2, x), cell(9, x).
0.5 :: target(win) :- cell(1, x), cell(4, x), cell(6, x).
0.5 :: target(win) :- cell(1, x), cell(3, x), cell(6, x).

% The least toll on a walk between opposite corners of a grid.
size(3).

symbol(toll(X, Y), [1, 2, 5, 8, 9]) :- size(N), between(1, N, X), between(1, N, Y).

:- table paid(_, _, min).

paid(1, 1, Toll) :- toll(1, 1, Toll).
paid(X, Y, Total) :-
    paid(FromX, FromY, Before),
    (   Y = FromY, ( succ(FromX, X) ; succ(X, FromX) )
    ;   X = FromX, ( succ(FromY, Y) ; succ(Y, FromY) )
    ),
    toll(X, Y, Toll),
    Total is Before + Toll.

target(Total) :- size(N), paid(N, N, Total).

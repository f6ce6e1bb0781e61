% Whether neighbours in a square grid all have different colours.
size(6).

symbol(colour(X, Y), [red, green, blue]) :- size(N), between(1, N, X), between(1, N, Y).

neighbours(X, Y, Right, Y) :- Right is X + 1.
neighbours(X, Y, X, Below) :- Below is Y + 1.

target(improper) :- colour(X, Y, Colour), neighbours(X, Y, U, V), colour(U, V, Colour).
default_target(proper).

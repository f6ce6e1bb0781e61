% The theory of splice.pl in the form that it was published in, with a weight on each clause.
% The translation is model-written.

symbol(base(P), [a, c, g, t]) :- between(-30, 30, P), P =\= 0.

default_target(n).

has(P, Bases) :- base(P, Base), memberchk(Base, Bases).

0.5 :: target(ei) :-
    has(-3, [a, c]), base(-2, a), base(-1, g), base(1, g), base(2, t), has(3, [a, g]),
    base(4, a), base(5, g), base(6, t), \+ ei_stop.
0.5 :: target(ie) :-
    pyrimidine_rich, has(-3, [c, t]), base(-2, a), base(-1, g), base(1, g), \+ ie_stop.

0.5 :: pyrimidine_rich :- aggregate_all(count, ( between(-15, -6, P), has(P, [c, t]) ), N), N >= 6.

0.5 :: ei_stop :- base(-3, t), base(-2, a), base(-1, a).
0.5 :: ei_stop :- base(-3, t), base(-2, a), base(-1, g).
0.5 :: ei_stop :- base(-3, t), base(-2, g), base(-1, a).
0.5 :: ei_stop :- base(-4, t), base(-3, a), base(-2, a).
0.5 :: ei_stop :- base(-4, t), base(-3, a), base(-2, g).
0.5 :: ei_stop :- base(-4, t), base(-3, g), base(-2, a).
0.5 :: ei_stop :- base(-5, t), base(-4, a), base(-3, a).
0.5 :: ei_stop :- base(-5, t), base(-4, a), base(-3, g).
0.5 :: ei_stop :- base(-5, t), base(-4, g), base(-3, a).

0.5 :: ie_stop :- base(1, t), base(2, a), base(3, a).
0.5 :: ie_stop :- base(1, t), base(2, a), base(3, g).
0.5 :: ie_stop :- base(1, t), base(2, g), base(3, a).
0.5 :: ie_stop :- base(2, t), base(3, a), base(4, a).
0.5 :: ie_stop :- base(2, t), base(3, a), base(4, g).
0.5 :: ie_stop :- base(2, t), base(3, g), base(4, a).
0.5 :: ie_stop :- base(3, t), base(4, a), base(5, a).
0.5 :: ie_stop :- base(3, t), base(4, a), base(5, g).
0.5 :: ie_stop :- base(3, t), base(4, g), base(5, a).

% Splice junctions in 60 bases of primate DNA: from exon to intron (ei), from intron to exon
% (ie), or neither (n). Positions run from -30 to 30 around the junction, with no 0.
%
% This is the domain theory that comes with the UCI data set of Towell, Noordewier and Shavlik,
% as PSyKI prints it, in a model-written translation. A window counts as a junction unless an
% exception holds, and each of the theory's conditions is one exception. With every weight at 1,
% this is the theory as written.

symbol(base(P), [a, c, g, t]) :- between(-30, 30, P), P =\= 0.

default_target(n).

target(ei) :- \+ exception(ei).
target(ie) :- \+ exception(ie).

:- table exception/1.

has(P, Bases) :- base(P, Base), memberchk(Base, Bases).

reads(_, []).
reads(P, [Base|Bases]) :-
    base(P, Base),
    ( P =:= -1 -> Next = 1 ; Next is P + 1 ),
    reads(Next, Bases).

pyrimidines(N) :- aggregate_all(count, ( between(-15, -6, P), has(P, [c, t]) ), N).

% A donor site reads MAG|GTRAGT.
0.5 :: exception(ei) :- \+ has(-3, [a, c]).
0.5 :: exception(ei) :- \+ has(-2, [a]).
0.5 :: exception(ei) :- \+ has(-1, [g]).
0.5 :: exception(ei) :- \+ has(1, [g]).
0.5 :: exception(ei) :- \+ has(2, [t]).
0.5 :: exception(ei) :- \+ has(3, [a, g]).
0.5 :: exception(ei) :- \+ has(4, [a]).
0.5 :: exception(ei) :- \+ has(5, [g]).
0.5 :: exception(ei) :- \+ has(6, [t]).

% Its exon does not end in a stop codon.
0.5 :: exception(ei) :- reads(-3, [t, a, a]).
0.5 :: exception(ei) :- reads(-3, [t, a, g]).
0.5 :: exception(ei) :- reads(-3, [t, g, a]).
0.5 :: exception(ei) :- reads(-4, [t, a, a]).
0.5 :: exception(ei) :- reads(-4, [t, a, g]).
0.5 :: exception(ei) :- reads(-4, [t, g, a]).
0.5 :: exception(ei) :- reads(-5, [t, a, a]).
0.5 :: exception(ei) :- reads(-5, [t, a, g]).
0.5 :: exception(ei) :- reads(-5, [t, g, a]).

% An acceptor site follows a stretch rich in pyrimidines, and reads YAG|G.
0.5 :: exception(ie) :- pyrimidines(N), N < 6.
0.5 :: exception(ie) :- \+ has(-3, [c, t]).
0.5 :: exception(ie) :- \+ has(-2, [a]).
0.5 :: exception(ie) :- \+ has(-1, [g]).
0.5 :: exception(ie) :- \+ has(1, [g]).

% Its exon does not start with a stop codon.
0.5 :: exception(ie) :- reads(1, [t, a, a]).
0.5 :: exception(ie) :- reads(1, [t, a, g]).
0.5 :: exception(ie) :- reads(1, [t, g, a]).
0.5 :: exception(ie) :- reads(2, [t, a, a]).
0.5 :: exception(ie) :- reads(2, [t, a, g]).
0.5 :: exception(ie) :- reads(2, [t, g, a]).
0.5 :: exception(ie) :- reads(3, [t, a, a]).
0.5 :: exception(ie) :- reads(3, [t, a, g]).
0.5 :: exception(ie) :- reads(3, [t, g, a]).

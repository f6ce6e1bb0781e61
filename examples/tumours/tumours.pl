% Model-written rules of thumb about the cell nuclei in a breast tumour. Not for diagnosis.
symbol(Measure, number) :-
    member(Measure, [radius, texture, perimeter, area, smoothness, compactness, concavity,
                     concave_points, symmetry, fractal_dimension]).
% Case ID: it is an identifier.
default_target(benign).

0.5 :: target(malignant) :- concave_points(P), P > 0.16.
0.5 :: target(malignant) :- radius(R), R > 13.
0.5 :: target(malignant) :- smoothness(S), S < 0.11.

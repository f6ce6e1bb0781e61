% Two handwritten numbers and a third. Which rule gives each digit of the third?
% Place 0 is the units. The task puts its own number of digits in the first two facts.

digits(4).
target_parts(digits(5)).

symbol(left(Place),  Ds) :- place(Place), numlist(0, 9, Ds).
symbol(right(Place), Ds) :- place(Place), numlist(0, 9, Ds).

place(Place) :- digits(N), Last is N - 1, between(0, Last, Place).

% The two digits of a column. The answer may have one column more than they do.
column(Place, A, B) :- left(Place, A), right(Place, B).
column(Place, 0, 0) :- digits(Place).

:- table carry/2.

carry(0, 0).
carry(Place, Carry) :-
    Place > 0, Below is Place - 1,
    carry(Below, In), column(Below, A, B),
    Carry is (A + B + In) // 10.

% In doubt: add with the carry, drop the carry, subtract, multiply.
0.5 :: target(Place, D) :- carry(Place, In), column(Place, A, B), D is (A + B + In) mod 10.
0.5 :: target(Place, D) :- column(Place, A, B), D is (A + B) mod 10.
0.5 :: target(Place, D) :- column(Place, A, B), D is (A - B) mod 10.
0.5 :: target(Place, D) :- column(Place, A, B), D is (A * B) mod 10.

% The sum of some digits.
size(16).

symbol(digit(Place), Digits) :- size(N), numlist(0, 9, Digits), between(1, N, Place).

add(Digit, Before, After) :- After is Before + Digit.

target(Total) :- findall(Digit, digit(_, Digit), Digits), foldl(add, Digits, 0, Total).

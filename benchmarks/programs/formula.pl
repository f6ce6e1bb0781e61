% The value of a formula such as 7 - 2 * 3. Cells past its end are empty.
size(7).

symbol(token(Place), [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, +, -, *, /, '']) :-
    size(N), between(1, N, Place).

sum(Value) --> product(First), summands(First, Value).

summands(Before, Value) -->
    [Sign], { memberchk(Sign, [+, -]) }, product(Next), { apply_sign(Sign, Before, Next, After) },
    summands(After, Value).
summands(Value, Value) --> [].

product(Value) --> digit(First), factors(First, Value).

factors(Before, Value) -->
    [Sign], { memberchk(Sign, [*, /]) }, digit(Next), { apply_sign(Sign, Before, Next, After) },
    factors(After, Value).
factors(Value, Value) --> [].

digit(Digit) --> [Digit], { number(Digit) }.

apply_sign(+, A, B, C) :- C is A + B.
apply_sign(-, A, B, C) :- C is A - B.
apply_sign(*, A, B, C) :- C is A * B.
apply_sign(/, A, B, C) :- B > 0, C is A / B.

target(Value) :-
    findall(Token, token(_, Token), Cells),
    exclude(==(''), Cells, Tokens),
    phrase(sum(Exact), Tokens),
    Value is Exact * 1.0.

% Whether a full Sudoku board is solved.
size(9).

symbol(cell(Row, Column), Digits) :-
    size(N), numlist(1, N, Digits), member(Row, Digits), member(Column, Digits).

group(row, Row, _, Row).
group(column, _, Column, Column).
group(box, Row, Column, Box) :-
    size(N), Side is round(sqrt(N)), Box is (Row - 1) // Side * Side + (Column - 1) // Side + 1.

digits(Kind, Number, Digits) :-
    findall(Digit, ( cell(Row, Column, Digit), group(Kind, Row, Column, Number) ), Digits).

solved :-
    size(N),
    forall(( member(Kind, [row, column, box]), between(1, N, Number), digits(Kind, Number, Digits) ),
           is_set(Digits)).

target(Label) :- ( solved -> Label = valid ; Label = invalid ).

% Whether the open doors of a square of rooms lead from the first room to the last.
size(4).

wall(Room, Next) :-
    size(N), Last is N * N, between(1, Last, Room),
    (   Room mod N > 0, Next is Room + 1
    ;   Next is Room + N, Next =< Last
    ).

symbol(door(Room, Next), [0, 1]) :- wall(Room, Next).

:- table reached/1.

reached(1).
reached(Room) :- reached(Other), ( door(Other, Room, 1) ; door(Room, Other, 1) ).

target(yes) :- size(N), Last is N * N, reached(Last).
default_target(no).

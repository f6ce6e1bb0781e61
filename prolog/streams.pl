:- module(streams, [ followed/4, may_backtrack/1, after_cut/3, errors/2, answer_list/2,
                     answer_set/2, possible_answers/2, only_answer/3,
                     diagram/3, deeper_than/2, new_node/3, node_diagram/3 ]).

/** <module> All the answers of a goal, in order, for all values of the variables

A *stream* is `[Answer|Stream]`, a view whose children are streams, or an end:

  | `[]`         | no more answers, so Prolog backtracks                      |
  | `cut(Level)` | no more answers, and a cut skips the choices up to Level   |
  | `error(E)`   | asking for one more answer raises E                        |

This is the usual denotational semantics of Prolog with cut, on decision
diagrams. A path through a stream may test a variable more than once.
*/

:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(views).

:- dynamic node_diagram/3.

%!  followed(+First, +Level, +Second, -Stream) is det.
%
%   The answers of one choice and then of the next. A cut to Level stops here.
%   Level is `none` if no cut can. While the global variable `abl_single` is
%   true, this throws `several` rather than give a second answer.
%
%   As long as both test the same variables in step, Second learns their values.
%   After that it is marked `later`, or else the streams of many independent
%   tests would grow into the product of them all.

followed(First, none, [], Stream) :-
    !,
    Stream = First.
followed([], _, Second, Stream) :-
    ( Second = later(Stream) -> true ; Stream = Second ).
followed([Answer|Rest], Level, Second, [Answer|Stream]) :-
    followed(Rest, Level, Second, Stream),
    (   b_getval(abl_single, true), \+ end(Stream)
    ->  throw(several)
    ;   true
    ).
followed(cut(To), Level, _, Stream) :-
    (   To == Level
    ->  Stream = []
    ;   Stream = cut(To)
    ).
followed(error(Error), _, _, error(Error)).
followed('$view'(Variable, Id), Level, Second, Stream) :-
    First = '$view'(Variable, Id),
    (   Second \== [], \+ may_backtrack(First)
    ->  followed(First, Level, [], Stream)
    ;   memo(abl_views, followed(First, Level, Second), Stream,
             ( children(First, Firsts),
               (   Second = '$view'(Variable, _)
               ->  children(Second, Seconds)
               ;   ( Second = '$view'(_, _) -> Later = later(Second) ; Later = Second ),
                   same_length(Firsts, Seconds), maplist(=(Later), Seconds)
               ),
               maplist(followed_at(Level), Firsts, Seconds, Streams),
               branching(Variable, Streams, Stream) ))
    ).

followed_at(Level, First, Second, Stream) :-
    once(followed(First, Level, Second, Stream)).

end([]).
end(cut(_)).
end(error(_)).

%!  may_backtrack(+Stream) is semidet.

may_backtrack([]).
may_backtrack([_|Rest]) :-
    may_backtrack(Rest).
may_backtrack('$view'(Variable, Id)) :-
    memo(abl_views, may_backtrack(Id), May,
         ( children('$view'(Variable, Id), Children),
           ( member(Child, Children), may_backtrack(Child) -> May = true ; May = false ) )),
    May == true.

%   Apply Goal to the children of View.
mapped(Goal, View, Stream) :-
    View = '$view'(Variable, Id),
    memo(abl_views, Goal-Id, Stream,
         ( children(View, Children), maplist(Goal, Children, Mapped),
           branching(Variable, Mapped, Stream) )).

%!  after_cut(+Level, +Stream, -Cut) is det.
%
%   Stream is that of the goals after a cut. Lower levels lie further out.

after_cut(Level, Stream, Cut) :-
    (   Stream == []
    ->  Cut = cut(Level)
    ;   Stream = [Answer|Rest]
    ->  Cut = [Answer|More], after_cut(Level, Rest, More)
    ;   Stream = cut(To)
    ->  Further is min(To, Level), Cut = cut(Further)
    ;   Stream = error(_)
    ->  Cut = Stream
    ;   mapped(after_cut(Level), Stream, Cut)
    ).

%!  errors(+Stream, -Errors) is det.
%
%   Stream without its answers.

errors(Stream, Errors) :-
    (   Stream = [_|Rest]
    ->  errors(Rest, Errors)
    ;   end(Stream)
    ->  Errors = Stream
    ;   mapped(errors, Stream, Errors)
    ).

%!  answer_list(+Stream, -List) is det.
%
%   What findall/3 collects, as a term with views. Goals that take it apart
%   branch on one variable after the other, as they come to each.

answer_list(Stream, List) :-
    (   Stream = [Answer|Rest]
    ->  copy_term(Answer, Own), List = [Own|More], answer_list(Rest, More)
    ;   end(Stream)
    ->  List = []
    ;   Stream = '$view'(Variable, Id),
        memo(abl_views, answer_list(Id), List,
             ( children(Stream, Children), maplist(answer_list, Children, Lists),
               (   ground(Lists)
               ->  choice(Variable, Lists, List)
               ;   give_up("it collects answers that hold unbound variables", [])
               ) ))
    ).

%!  answer_set(+Stream, -Sorted) is det.
%
%   Each leaf of Sorted is an error or a sorted list of all the answers.

answer_set(Stream, Sorted) :-
    answer_set([], Stream, Sorted).

answer_set(Before, Stream, Sorted) :-
    (   Stream = '$view'(_, _)
    ->  mapped(answer_set(Before), Stream, Sorted)
    ;   Stream = error(_)
    ->  Sorted = Stream
    ;   spine(Stream, Answers, Rest), Answers \== []
    ->  (   ground(Answers)
        ->  append(Before, Answers, All), sort(All, Set), answer_set(Set, Rest, Sorted)
        ;   give_up("an answer holds an unbound variable", [])
        )
    ;   Sorted = Before
    ).

%!  possible_answers(+Stream, -Answers) is det.

possible_answers(Stream, Answers) :-
    (   Stream = [Answer|Rest]
    ->  possible_answers(Rest, Others), sort([Answer|Others], Answers)
    ;   Stream = '$view'(_, Id)
    ->  memo(abl_views, possible_answers(Id), Answers,
             ( children(Stream, Children), maplist(possible_answers, Children, Each),
               append(Each, All), sort(All, Answers) ))
    ;   Answers = []
    ).

%!  only_answer(+Answer, +Stream, -Only) is det.
%
%   Only is `[Answer]` where Stream has that answer, and `[]` elsewhere.

only_answer(Answer, Stream, Only) :-
    (   Stream = [First|Rest]
    ->  ( First == Answer -> Only = [Answer] ; only_answer(Answer, Rest, Only) )
    ;   end(Stream)
    ->  Only = []
    ;   mapped(only_answer(Answer), Stream, Only)
    ).

spine(Stream, Answers, Rest) :-
    (   Stream = [Answer|More]
    ->  Answers = [Answer|Others], spine(More, Others, Rest)
    ;   Answers = [], Rest = Stream
    ).

		 /*******************************
		 *            NODES             *
		 *******************************/

%!  diagram(+Stream, -Diagram, -Leaves) is det.
%
%   Diagram is a list of rows `[Variable|Children]`, with the root last. A
%   child is the position of an earlier row, or `-1 - N` for the leaf at
%   position N. A leaf is a stream that does not start with a view.

diagram(Stream, Rows, Leaves) :-
    setup_call_cleanup(
        trie_new(Trie),
        visit(Trie, Stream, _, seen(0, Rows, 0, Leaves), seen(_, [], _, [])),
        trie_destroy(Trie)).

visit(Trie, Stream, Code, Before, After) :-
    (   trie_lookup(Trie, Stream, Code)
    ->  After = Before
    ;   (   Stream = '$view'(Variable, _)
        ->  children(Stream, Children),
            foldl(visit(Trie), Children, Codes, Before, seen(Code, Rows, Count, Leaves)),
            Rows = [[Variable|Codes]|More], Next is Code + 1,
            After = seen(Next, More, Count, Leaves)
        ;   Before = seen(Row, Rows, Count, [Stream|Leaves]),
            Code is -1 - Count, Next is Count + 1,
            After = seen(Row, Rows, Next, Leaves)
        ),
        trie_insert(Trie, Stream, Code)
    ).

%!  deeper_than(+Depth, +Stream) is semidet.
%
%   Some path through Stream tests more than Depth variables before its leaf.

deeper_than(Depth, Stream) :-
    Stream = '$view'(_, _),
    (   Depth =:= 0
    ->  true
    ;   Less is Depth - 1, children(Stream, Children),
        once(( member(Child, Children), deeper_than(Less, Child) ))
    ).

%!  new_node(+Diagram, +Leaves, -Variable) is det.
%
%   Variable is new, and its value is the position of the leaf that Diagram
%   leads to.

new_node(Diagram, Leaves, Variable) :-
    length(Leaves, Size),
    memo(abl_views, node(Diagram), Variable,
         ( new_variable(Size, Variable), assertz(node_diagram(Variable, Size, Diagram)) )).

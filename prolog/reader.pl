:- module(reader, [read_rules/6]).

/** <module> From the text of a rule file to its clauses

Directives take effect as they are read, since they change how the rest
reads. Offsets count the code points of the text.
*/

:- use_module(library(apply)).
:- use_module(library(filesex)).
:- use_module(library(lists)).
:- use_module(library(occurs)).
:- use_module(faults).
:- use_module(floundering).
:- use_module(parameters).

%!  read_rules(+Text, +File, +Module, +Trust, -Items, -Included) is det.
%
%   Items holds, in order, `directive(Place, Goal)`, `landmark(Kind, From, To)`,
%   `floundering(Place, Variable)` and `clause(Place, Clause, Weight)`. Weight is `trusted` or
%   `weight(Number, span(From, WeightTo, HeadFrom, To))`. Included lists the
%   other files that were read.

read_rules(Text, File, Module, Trust, Items, Included) :-
    op(1080, xfx, Module:(::)),
    setup_call_cleanup(
        open_string(Text, In),
        phrase(items(source(In, [File], Module, Trust)), All),
        close(In)),
    findall(Path, member(included(Path), All), Included),
    exclude(subsumes_term(included(_)), All, Items).

items(Source) -->
    { next_term(Source, Term, Bindings, Place, Layout, End) },
    (   { Term == end_of_file }
    ->  []
    ;   item(Term, Place, Layout-End, Source),
        { setof(Name, floundering(Term, Bindings, Name), Names) -> true ; Names = [] },
        foldl(flounders(Place), Names),
        items(Source)
    ).

flounders(Place, Name) -->
    [floundering(Place, Name)].

next_term(source(In, [File|_], Module, _), Term, Bindings, File:Line, Layout, End) :-
    catch(read_term(In, Term, [ module(Module), term_position(Start), variable_names(Bindings),
                                subterm_positions(Layout), quasi_quotations(Quoted) ]),
          error(syntax_error(What), Context),
          syntax_fault(File, What, Context)),
    stream_position_data(line_count, Start, Line),
    character_count(In, End),
    (   Quoted == []
    ->  true
    ;   fault(File:Line, "quasi quotations are not supported", [])
    ).

syntax_fault(File, What, Context) :-
    arg(2, Context, Line),
    blame(File:Line, throw(error(syntax_error(What), _))).

item(Term, Place, _, _) -->
    { \+ callable(Term), fault(Place, "~q is not a clause", [Term]) }.
item(Term, Place, Layout-End, Source) -->
    { Term = (:- Goal) ; Term = (?- Goal) },
    !,
    (   { Source = source(_, [_], _, _), nonvar(Goal), landmark(Goal, Kind) }
    ->  { arg(1, Layout, From) },
        [landmark(Kind, From, End)]
    ;   []
    ),
    directive(Goal, Place, Source).
item(Term, Place, Layout-End, source(_, Files, _, _)) -->
    { weighted(Term, Layout, Written, Clause, WeightLayout, HeadLayout) },
    !,
    {   Files = [_]
    ->  true
    ;   fault(Place, "weights belong in the main rule file, not in one it includes", [])
    },
    { starting(Written, Clause, Start),
      weight(Start, Place, Weight),
      arg(1, WeightLayout, From), arg(2, WeightLayout, WeightTo), arg(1, HeadLayout, HeadFrom),
      (   arg(1, Layout, From)
      ->  true
      ;   fault(Place, "write the weight first, outside any brackets", [])
      )
    },
    normal(Place, Clause, weight(Weight, span(From, WeightTo, HeadFrom, End))).
item(Clause, Place, Layout-End, source(_, Files, _, _)) -->
    (   { Files = [_], \+ \+ parameter(Clause) }
    ->  { functor(Clause, Kind, _), arg(1, Layout, From) },
        [landmark(Kind, From, End)]
    ;   []
    ),
    normal(Place, Clause, trusted).

weighted(Term, parentheses_term_position(_, _, Layout), Weight, Clause, WeightAt, HeadAt) :-
    weighted(Term, Layout, Weight, Clause, WeightAt, HeadAt).
weighted(::(Weight, Head), term_position(_, _, _, _, [WeightAt, HeadAt]),
         Weight, Head, WeightAt, HeadAt).
weighted(Rule, term_position(_, _, _, _, [Layout, _]), Weight, Clause, WeightAt, HeadAt) :-
    Rule =.. [Neck, Left, Body],
    memberchk(Neck, [:-, -->, =>]),
    nonvar(Left),
    weighted(Left, Layout, Weight, Head, WeightAt, HeadAt),
    Clause =.. [Neck, Head, Body].

%   ProbLog marks a weight to be learned with t/1. Here every weight is.
starting(Written, Clause, Start) :-
    (   nonvar(Written), Written = t(Given), ( nonvar(Given) ; free_of_var(Given, Clause) )
    ->  ( var(Given) -> Start = 0.5 ; Start = Given )
    ;   Start = Written
    ).

weight(Written, Place, Weight) :-
    (   (   number(Written)
        ;   nonvar(Written), Written = Above/Below, number(Above), number(Below), Below =\= 0
        ),
        Written >= 0, Written =< 1
    ->  Weight is float(Written)
    ;   compound(Written), compound_name_arity(Written, Name, _), problog(Name, Remedy)
    ->  fault(Place, "this weight is ProbLog's; ~w", [Remedy])
    ;   fault(Place, "the weight ~p is not a number from 0 to 1", [Written])
    ).

problog(t, "a clause has one weight here, so write t(_), t(0.3) or 0.3").
problog(nn, "declare what a network reads with symbol(Name, Values)").

normal(Place, Term, Weight) -->
    { blame(Place, normal_clause(Term, Clause)) },
    [clause(Place, Clause, Weight)].

normal_clause(Term, Clause) :-
    must_be(callable, Term),
    (   Term = (_ --> _)
    ->  dcg_translate_rule(Term, Translated),
        normal_clause(Translated, Clause)
    ;   ( Term = (_ :- _) ; Term = (_ => _) )
    ->  Clause = Term
    ;   Clause = (Term :- true)
    ).

directive(Goal, Place, _) -->
    { \+ callable(Goal), fault(Place, "~q is not a directive", [Goal]) }.
directive((First, Second), Place, Source) -->
    !,
    directive(First, Place, Source),
    directive(Second, Place, Source).
directive(Goal, _, _) -->
    { needless(Goal) },
    !.
directive(module(_, Exports), Place, Source) -->
    !,
    { findall(op(P, T, N), member(op(P, T, N), Exports), Operators) },
    foldl(operator(Place, Source), Operators).
directive(Goal, Place, Source) -->
    { inclusion(Goal, Spec) },
    !,
    included(Spec, Place, Source).
directive(Goal, Place, source(_, _, Module, Trust)) -->
    {   declaration(Goal)
    ->  blame(Place, declare(Module, Goal))
    ;   Trust == true, Goal \= halt, Goal \= halt(_)
    ->  ignore(blame(Place, Module:Goal))
    ;   fault(Place, "the directive `:- ~q` is not allowed in a rule file", [Goal])
    },
    [directive(Place, Goal)].

operator(Place, Source, Operator) -->
    directive(Operator, Place, Source).

needless(encoding(utf8)).
needless(style_check(_)).
needless(Goal) :-
    landmark(Goal, header).

%   The directives that an export must find again.
landmark(module(_, _), module).
landmark(use_module(Spec), header) :-
    ground(Spec),
    (   Spec == library(abl)
    ->  true
    ;   atomic(Spec), file_base_name(Spec, Base), file_name_extension(abl, _, Base)
    ).

inclusion(Goal, Spec) :-
    memberchk(Goal, [include(Spec), ensure_loaded(Spec), consult(Spec), [Spec]]),
    atomic(Spec).

%   Declarations that touch nothing outside the file's own module.
declaration(Goal) :-
    \+ ( sub_term(Part, Goal), nonvar(Part), Part = _:_ ),
    (   memberchk(Goal, [use_module(Spec), use_module(Spec, _), ensure_loaded(Spec)])
    ->  ground(Spec), Spec = library(Name), pure_library(Name)
    ;   memberchk(Goal, [ op(_, _, _), table(_), dynamic(_), discontiguous(_),
                          meta_predicate(_), set_prolog_flag(double_quotes, _),
                          set_prolog_flag(prefer_rationals, _) ])
    ).

%   Unless they are qualified, operators and flags would go to `user`.
declare(Module, op(Priority, Type, Names)) :-
    !,
    op(Priority, Type, Module:Names).
declare(Module, set_prolog_flag(double_quotes, Value)) :-
    !,
    set_prolog_flag(Module:double_quotes, Value).
declare(Module, Goal) :-
    call(Module:Goal).

pure_library(Name) :-
    memberchk(Name, [ aggregate, apply, assoc, clpb, clpfd, clp/clpb, clp/clpfd, dcg/basics,
                      dcg/high_order, dif, error, heaps, lists, occurs, ordsets, pairs, rbtrees,
                      solution_sequences, sort, strings, tabling, terms, ugraphs, when, yall ]).

included(Spec, Place, source(_, Files, Module, Trust)) -->
    { Files = [File|_],
      last(Files, Main),
      file_directory_name(File, Here),
      (   blame(Place, ( directory_file_path(Here, Spec, Named),  % Never the working directory.
                         absolute_file_name(Named, Path, [ extensions([pl, '']), access(read),
                                                           file_errors(fail) ]) ))
      ->  true
      ;   fault(Place, "the included file ~w is missing or cannot be read", [Spec])
      ),
      file_directory_name(Main, Folder),
      (   atomic_list_concat([Folder, /], Prefix), sub_atom(Path, 0, _, _, Prefix),
          file_name_extension(_, pl, Path)
      ->  true
      ;   fault(Place, "only .pl files in or below the rule file's folder can be included", [])
      ),
      (   memberchk(Path, Files)
      ->  fault(Place, "~w includes itself", [Spec])
      ;   true
      )
    },
    [included(Path)],
    included_items(source(_, [Path|Files], Module, Trust)).

included_items(Source, Items, Rest) :-
    Source = source(In, [Path|_], _, _),
    setup_call_cleanup(
        open(Path, read, In, [encoding(utf8), bom(true)]),
        phrase(items(Source), Items, Rest),
        close(In)).

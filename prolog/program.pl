:- module(program, [load_program/5, program_goal/3]).

/** <module> A rule file as a program that can be grounded

Each file gets a module of its own. A symbol's predicate and a weighted
clause's switch both read a variable of abduce.pl. Each target/1 clause is
also stored by itself, as `'$target'(Number, Label)`, and every clause
without its switch, as `'$alone'(Number, Head)`.
*/

:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(occurs)).
:- use_module(abduce).
:- use_module(clauses).
:- use_module(comparisons).
:- use_module(faults).
:- use_module(mentions).
:- use_module(parameters).
:- use_module(reader).
:- use_module(sharing).
:- use_module(thresholds).
:- use_module(vetting).

symbol_limit(10_000).

%!  load_program(+Text, +File, +Trust, -Program, -Summary:dict) is det.
%
%   Summary is what Python needs to know of the file.

load_program(Text, File, Trust, program(Module, Domains, Tabled), Summary) :-
    gensym(rules, Module),
    set_module(Module:base(system)),
    dynamic([ Module:symbol/2, Module:default_target/1, Module:inconsistent/0, Module:target/1,
              Module:symbol_input/2,
              Module:symbol_network/2, Module:target_parts/1, Module:'$target'/2,
              Module:'$inconsistent'/0, Module:'$place'/2, Module:'$parts'/2,
              Module:'$alone'/2 ]),
    read_rules(Text, File, Module, Trust, Items, Included),
    include(subsumes_term(clause(_, _, _)), Items, Written),
    with_text_tests(Written, Stated),
    foldl(install(Module), Stated, 1, Next),
    % The symbols' declarations are the first code to run, and may call a table.
    forall(member(clause(At, Clause, _), Written), vet_printing(At, Trust, Clause)),
    forall(member(directive(Place, table(Modes)), Items), vet_table(Place, Module, Trust, Modes)),
    symbols(Module, Trust, Stated, Symbols),
    implicit_target(Module, Trust, Stated, Symbols, Implied),
    foldl(install(Module), Implied, Next, _),
    append(Stated, Implied, Clauses),
    truth(Implied \== [], Implicit),
    maplist(definition, Clauses, Definitions),
    sort(1, @<, Definitions, FirstOfEach),
    foldl(install_symbol(Module, FirstOfEach), Symbols, 1, FirstSwitch),
    install_switches(Module, Clauses, FirstSwitch, Switches),
    install_parts(Module, Clauses, Parts),
    vet(Module, Trust, Clauses),
    include(subsumes_term(directive(_, _)), Items, Directives),
    append(Directives, Clauses, Whole),
    install_sharing(Module, Whole, Tabled),
    maplist(domain, Symbols, SymbolDomains),
    append(SymbolDomains, Switches, AllDomains),
    compound_name_arguments(Domains, domains, AllDomains),
    summary(Module, Trust, Items, Clauses, Symbols, Partial),
    Summary = Partial.put(_{included: Included, parts: Parts, tabled: Tabled, implicit: Implicit}).

%!  program_goal(+Program, +Name, -Goal) is det.
%
%   Name is `inconsistent`, `target`, the number of a target clause, or
%   `beyond(Clause, Other)`. That answers `beyond` if the one clause derives
%   something that the other does not, and `within` if something that it does.

program_goal(program(Module, _, _), Name, goal(Place, Label, Call)) :-
    (   Module:'$place'(Name, Place)
    ->  true
    ;   Place = nowhere
    ),
    (   Name == inconsistent
    ->  Label = true, Call = once('$inconsistent')
    ;   Name == target
    ->  Call = target(Label)
    ;   Name = beyond(Clause, Other)
    ->  Call = ( '$alone'(Clause, Head),
                 ( ground(Head), '$alone'(Other, Head) -> Label = within ; Label = beyond ) )
    ;   Call = '$target'(Name, Label)
    ).

		 /*******************************
		 *           CLAUSES            *
		 *******************************/

install(Module, Item, Number, Next) :-
    Item = clause(Place, Clause, Weight),
    Next is Number + 1,
    head(Clause, Head),
    vet_head(Place, Head),
    switched(Weight, Item, Number, Switched),
    blame(Place, assertz(Module:Switched)),
    assertz(Module:'$place'(Number, Place)),
    forall(Clause = (_ :- Own), assertz(Module:('$alone'(Number, Head) :- Own))),
    (   defines(Item, inconsistent/0)
    ->  body(Switched, Body),
        assertz(Module:('$inconsistent' :- abduce:note_place(Place), Body))
    ;   defines(Item, target/1)
    ->  install_target(Module, Place, Clause, Number)
    ;   true
    ).

install_target(Module, Place, Clause, Number) :-
    (   Clause = (target(Label) :- Body)
    ->  noting_cuts(Body, Noting),
        assertz(Module:('$target'(Number, Label) :- Noting)),
        assertz(Module:'$place'(target, Place))
    ;   fault(Place, "write target/1 with :- and not with =>", [])
    ).

install_switches(Module, Clauses, First, Domains) :-
    findall(Number, nth1(Number, Clauses, clause(_, _, weight(_, _))), Numbers),
    forall(nth0(Offset, Numbers, Number),
           ( Variable is First + Offset,
             assertz(Module:('$switch'(Number) :- abduce:value(Variable, on))) )),
    findall(values(off, on), member(_, Numbers), Domains).

%   Without a target clause, the label is the set of the text's symbols that hold.
implicit_target(Module, Trust, Clauses, Symbols, Implied) :-
    \+ ( member(Item, Clauses), defines(Item, Defined), memberchk(Defined, [target/1, target/2]) ),
    vet_body(nowhere, Module, Trust, (symbol_network(_, _), symbol_input(_, _))),
    findall(Symbol, ( member(Symbol, Symbols), symbol_column(Module, Symbol, Column),
                      Column == "text" ), Read),
    Read = [symbol(_, _, Place)|_],
    !,
    maplist(member_clause, Read, Members),
    (   member(Item, Clauses), defines(Item, target_parts/1)
    ->  Implied = Members
    ;   Implied = [clause(Place, (target_parts(set) :- true), trusted)|Members]
    ).
implicit_target(_, _, _, _, []).

member_clause(symbol(Name, Values, Place), clause(Place, (target(Member) :- Holds), trusted)) :-
    (   memberchk(Values, [[no, yes], [false, true], [0, 1]])
    ->  Values = [_, True]
    ;   fault(Place, "~q is read from text, so give it [no, yes], or write target/1", [Name])
    ),
    (   Name =.. [_, Member]
    ->  true
    ;   Member = Name
    ),
    reading(Name, True, Holds).

%   `'$parts'(First, Last)` numbers the parts of a label that has them.
install_parts(Module, Clauses, Parts) :-
    findall(Fact, ( member(Fact, Clauses), defines(Fact, target_parts/1) ), Declarations),
    (   Declarations = [clause(Place, _, _)|_]
    ->  symbol_limit(Limit),
        (   Declarations = [clause(_, (target_parts(Shape) :- true), _)],
            ground(Shape),
            (   Shape == set
            ;   memberchk(Shape, [digits(Count), items(Count)]),
                integer(Count), between(1, Limit, Count)
            )
        ->  number_parts(Shape, Module, Clauses),
            Shape =.. Parts
        ;   fault(Place, "write one fact target_parts(set), target_parts(digits(N)) or \c
                          target_parts(items(N)), with N from 1 to ~D", [Limit])
        )
    ;   Parts = null
    ).

number_parts(set, _, _) :-
    !.
number_parts(Shape, Module, Clauses) :-
    forall(( member(Item, Clauses), Item = clause(At, Clause, _),
             ( defines(Item, target/1) ; defines(Item, target/2), Clause = (_ => _) ) ),
           fault(At, "with target_parts/1, write target(Part, Value) :- Body", [])),
    memberchk(Shape-First, [digits(Count)-0, items(Count)-1]),
    Last is First + Count - 1,
    assertz(Module:'$parts'(First, Last)),
    dynamic(Module:target/2).

%   One walk of the whole file is quick. Only if it finds a fault is each
%   clause walked alone, first with the file's own predicates set aside, so
%   that the blame falls where the fault is written.
vet(Module, Trust, Clauses) :-
    (   Module:'$parts'(_, _)
    ->  Target = target(_, _)
    ;   Target = target(_)
    ),
    Entries = (Target, inconsistent, default_target(_), symbol_network(_, _), symbol_input(_, _)),
    findall(Body, ( member(clause(_, Clause, _), Clauses), body(Clause, Body) ), Bodies),
    catch(vet_body(nowhere, Module, Trust, (Entries, ground(Bodies))), fault(_, Message), true),
    (   var(Message)
    ->  true
    ;   findall(Depth-Place,
                ( member(clause(Place, Clause, _), Clauses),
                  body(Clause, Body),
                  catch(( vet_body(Place, Module, Trust, Body), fail ), fault(_, Message), true),
                  truth(names_culprit(Body, Message), Direct),
                  nth0(Depth, [true, false], Direct) ),
                Suspects),
        keysort(Suspects, Sorted),
        append(Sorted, [_-nowhere], [_-Blamed|_]),
        throw(fault(Blamed, Message))
    ).

names_culprit(Body, Message) :-
    sub_term(Term, Body),
    callable(Term),
    functor(Term, Name, Arity),
    format(string(Indicator), "~q/~d", [Name, Arity]),
    split_string(Message, " ", "", Words),
    memberchk(Indicator, Words).

		 /*******************************
		 *           SYMBOLS            *
		 *******************************/

symbols(Module, Trust, Clauses, Symbols) :-
    symbol_limit(Limit),
    findall(Declared,
            ( member(clause(Place, (symbol(Name, Values) :- Body), _), Clauses),
              vet_body(Place, Module, Trust, Body),
              blame(Place, findall(symbol(Name, Values, Place), limit(Limit, Module:Body), Own)),
              (   length(Own, Limit)
              ->  fault(Place, "a rule file must have fewer than ~D symbols", [Limit])
              ;   member(Declared, Own)
              ) ),
            Found),
    (   Found == [], member(clause(At, (fallback_rates(_) :- _), _), Clauses)
    ->  Symbols = [symbol(mentions(''), [false, true], At)]  % An export that lost every phrase.
    ;   Found == []
    ->  fault(nowhere, "no symbol is declared; write symbol(Name, Values) for each input", [])
    ;   Symbols = Found,
        maplist(must_be_symbol, Symbols),
        msort(Symbols, Sorted),
        forall(nextto(symbol(Name, _, _), symbol(Name, _, Place), Sorted),
               fault(Place, "the symbol ~q is declared twice", [Name]))
    ).

must_be_symbol(symbol(Name, Values, Place)) :-
    (   \+ ( callable(Name), ground(Name) )
    ->  fault(Place, "a symbol's name must be an atom or a term without variables; \c
                      a word that starts with a capital needs quotes", [])
    ;   Name == target
    ->  fault(Place, "target is the label, so it cannot be a symbol", [])
    ;   is_list(Values), \+ ground(Values)
    ->  fault(Place, "the values of ~q hold a variable; a word that starts with a capital \c
                      needs quotes", [Name])
    ;   Values == number
    ->  true
    ;   \+ ( is_list(Values), ground(Values), Values \== [] )
    ->  fault(Place, "the values of ~q must be a list that is not empty, or `number`", [Name])
    ;   maplist(label_text, Values, Texts), \+ is_set(Texts)
    ->  fault(Place, "the values of ~q repeat", [Name])
    ;   true
    ).

definition(Item, Indicator-Place) :-
    defines(Item, Indicator),
    arg(1, Item, Place).

install_symbol(Module, Definitions, symbol(Name, _, Place), Variable, Next) :-
    Next is Variable + 1,
    reading(Name, Value, Head),
    functor(Head, Functor, Arity),
    (   memberchk(Functor/Arity-At, Definitions)
    ->  fault(At, "~q/~d reads a symbol, so it cannot have clauses", [Functor, Arity])
    ;   predicate_property(system:Head, iso)
    ->  fault(Place, "the symbol ~q would redefine the built-in ~q/~d; rename it",
              [Name, Functor, Arity])
    ;   blame(Place, assertz(Module:(Head :- abduce:value(Variable, Value))))
    ).

reading(Name, Value, Head) :-
    Name =.. Parts,
    append(Parts, [Value], All),
    Head =.. All.

domain(symbol(_, number, _), number) :- !.
domain(symbol(_, Values, _), Domain) :-
    compound_name_arguments(Domain, values, Values).

		 /*******************************
		 *           SUMMARY            *
		 *******************************/

summary(Module, Trust, Items, Clauses, Symbols, Summary) :-
    maplist(symbol_summary(Module), Symbols, SymbolSummaries),
    findall(Head, ( member(symbol(Name, _, _), Symbols), reading(Name, _, Head) ), Heads),
    findall(Clause, member(clause(_, Clause, _), Clauses), Terms),
    threshold_index(Terms, Heads, Index),
    findall(Position-Head,
            ( \+ memberchk(directive(_, table(_)), Items),  % A table may add numbers up.
              nth0(Position, Symbols, symbol(Name, number, _)), reading(Name, _, Head) ),
            Numbers),
    findall(Described,
            ( nth1(Number, Clauses, Item),
              clause_summary(Trust, Index-Numbers, Symbols, Number, Item, Described) ),
            ClauseSummaries),
    findall([Kind, From, To], member(landmark(Kind, From, To), Items), Landmarks),
    findall(Predicate, ( member(Item, Clauses), predicate_text(Item, Predicate) ), Predicates),
    findall(Word, ( sub_term(Atom, Terms), ( atom(Atom) ; string(Atom) ), label_text(Atom, Word) ),
            AllWords),
    sort(AllWords, Words),
    maplist(called_names, Terms, Calls),
    findall([File, Line, Name], member(floundering(File:Line, Name), Items), Floundering),
    parameters(Clauses, Parameters),
    convlist(meaning, Items, Meanings),
    variant_sha1(Meanings, Digest),
    default(Module, Clauses, Default),
    truth(( member(Term, Terms), body(Term, Body), sub_term(Part, Body), nonvar(Part),
            ( Part = target(_) ; Part == target ) ), Recursive),
    current_prolog_flag(version, Version),
    Summary = _{ symbols: SymbolSummaries, clauses: ClauseSummaries, default: Default,
                 predicates: Predicates, landmarks: Landmarks, reads_target: Recursive,
                 words: Words, calls: Calls, digest: Digest, version: Version,
                 floundering: Floundering, parameters: Parameters }.

%   Any name in the body may be called, by way of call/N.
called_names(Clause, Names) :-
    findall(Name, ( body(Clause, Body), sub_term(Part, Body), callable(Part),
                    functor(Part, Functor, _), format(string(Name), "~q", [Functor]) ),
            All),
    sort(All, Names).

%   All that decides the answers: not the weights, the comments or the layout.
meaning(directive(_, Goal), directive(Goal)).
meaning(clause(_, Clause, Weight), clause(Clause, Kind)) :-
    functor(Weight, Kind, _).

symbol_summary(Module, symbol(Name, Values, Place), Summary) :-
    label_text(Name, Text),
    functor(Name, Functor, Indices),
    Arity is Indices + 1,
    format(string(Predicate), "~q/~d", [Functor, Arity]),
    (   Values == number
    ->  Texts = null, Numeric = true
    ;   maplist(label_text, Values, Texts),
        truth(maplist(number, Values), Numeric)
    ),
    (   blame(Place, Module:symbol_network(Name, Shared))
    ->  label_text(Shared, Network)
    ;   Network = null
    ),
    symbol_column(Module, symbol(Name, Values, Place), Input),
    Place = File:Line,
    Summary = _{ name: Text, predicate: Predicate, values: Texts, numeric: Numeric,
                 network: Network, input: Input, file: File, line: Line }.

%   The column from which symbol_input/2 has a symbol read, or `null`.
symbol_column(Module, symbol(Name, Values, Place), Input) :-
    blame(Place, findall(Column, limit(100, ( Module:symbol_input(Name, Column)
                                            ; Module:symbol_network(Name, Own), Own == text,
                                              Column = text )), Found)),
    sort(Found, Columns),
    (   Columns == []
    ->  Input = null
    ;   Values == number
    ->  fault(Place, "~q takes any number, so no network can read it; give it a list of values \c
                      or leave it out of symbol_input/2", [Name])
    ;   Columns = [Only], ground(Only), Only \== target
    ->  label_text(Only, Input)
    ;   fault(Place, "symbol_input/2 must give ~q one column, other than target; \c
                      a word that starts with a capital needs quotes", [Name])
    ).

clause_summary(Trust, Index-Numbers, Symbols, Number, Item, Summary) :-
    Item = clause(File:Line, Clause, Weighted),
    defines(Item, Name/Arity),
    once(( Weighted = weight(_, _) ; memberchk(Name/Arity, [target/1, target/2, inconsistent/0])
         ; stray(Symbols, Clause, _) )),
    predicate_text(Item, Predicate),
    (   Weighted = weight(Weight, Span)
    ->  Span =.. [_|Offsets]
    ;   Weight = null, Offsets = null
    ),
    (   Trust == false
    ->  thresholds(Index, Clause, Thresholds)
    ;   Thresholds = []
    ),
    (   Trust == false, Name/Arity == target/1
    ->  comparisons(Index, Numbers, Clause, Comparisons)
    ;   Comparisons = []
    ),
    (   Clause = (target(Constant) :- _), ground(Constant)
    ->  label_text(Constant, Label)
    ;   Label = null
    ),
    truth(( Clause = (_ :- Body) -> noting_cuts(Body, Noting), Noting \== Body ; true ), Cuts),
    findall(Text, ( stray(Symbols, Clause, Read), format(string(Text), "~p", [Read]) ), Strays),
    variant_sha1(Clause, Digest),
    Summary = _{ number: Number, file: File, line: Line, predicate: Predicate, weight: Weight,
                 span: Offsets, thresholds: Thresholds, comparisons: Comparisons,
                 strays: Strays, digest: Digest, label: Label, cuts: Cuts }.

predicate_text(Item, Text) :-
    defines(Item, Indicator),
    format(string(Text), "~q", [Indicator]).

%   Read looks like the reading of a symbol, but no symbol can match it.
stray(Symbols, Clause, Read) :-
    body(Clause, Body),
    sub_term(Read, Body),
    compound(Read),
    Read =.. All,
    once(append(Parts, [Value], All)),
    Name =.. Parts,
    functor(Name, Functor, Indices),
    functor(Family, Functor, Indices),
    memberchk(symbol(Family, _, _), Symbols),
    \+ ( member(symbol(Name, Values, _), Symbols),
         (   Values == number
         ->  ( var(Value) ; number(Value) )
         ;   memberchk(Value, Values)
         ) ),
    Clause \= (symbol(_, _) :- _),
    numbervars(Read, 0, _, [singletons(true)]).

default(Module, Clauses, Default) :-
    (   member(clause(Place, (default_target(_) :- _), _), Clauses)
    ->  blame(Place, findall(Label, Module:default_target(Label), Labels)),
        (   sort(Labels, [Only]), ground(Only)
        ->  label_text(Only, Default)
        ;   fault(Place, "default_target/1 must give exactly one label", [])
        )
    ;   Default = null
    ).

:- module(outline, [outline/3, spellings/2]).

/** <module> What an editor of rule files needs to know

A clause as a tree in which each node knows where it stands in the text, and
the source text by which a new condition can read each symbol.
*/

:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(occurs)).
:- use_module(abduce).

%!  outline(+Module, +Text, -Tree) is det.
%
%   A node is `[Kind, Name, Spelling, Variables, From, To, NameFrom, NameTo, Arguments]`.
%   Spelling is that of a table. For a compound it leaves out the last argument,
%   so that it is the symbol's name if the compound reads one.

outline(Module, Text, Tree) :-
    term_string(Term, Text, [module(Module), subterm_positions(Layout), variable_names(Names)]),
    node(Names, Term, Layout, Tree).

node(Names, Term, Layout, [Kind, Name, Spelling, Variables, From, To, Start, End, Nodes]) :-
    arg(1, Layout, From),
    arg(2, Layout, To),
    term_variables(Term, All),
    maplist(variable_name(Names), All, Variables),
    shape(Term, Layout, Kind, Functor, Start-End, Arguments, Layouts),
    atom_string(Functor, Name),
    (   Kind == compound, Term =.. Parts, append(Front, [_], Parts), Front \== [], ground(Front)
    ->  Symbol =.. Front, label_text(Symbol, Spelling)
    ;   atomic(Term)
    ->  label_text(Term, Spelling)
    ;   Spelling = ""
    ),
    maplist(node(Names), Arguments, Layouts, Nodes).

shape(Term, parentheses_term_position(From, To, Inner), brackets, '', From-To, [Term], [Inner]) :-
    !.
shape(Term, term_position(_, _, From, To, Layouts), compound, Name, From-To, Arguments, Layouts) :-
    !,
    compound_name_arguments(Term, Name, Arguments).
shape(Term, list_position(From, To, Layouts, none), list, '', From-To, Term, Layouts) :-
    !.
shape(Term, Layout, Kind, Name, From-To, [], []) :-
    arg(1, Layout, From),
    arg(2, Layout, To),
    (   var(Term) -> Kind = variable, Name = ''
    ;   number(Term) -> Kind = number, Name = ''
    ;   atom(Term) -> Kind = atom, Name = Term
    ;   Kind = other, Name = ''
    ).

variable_name(Names, Variable, Text) :-
    (   member(Name = Same, Names), Same == Variable
    ->  atom_string(Name, Text)
    ;   Text = "_"
    ).

%!  spellings(+Module, -Spellings) is det.
%
%   For each symbol, `[Name, Opening, Values]`: Opening and a value and `)` read it.

spellings(Module, Spellings) :-
    findall([Spelling, Opening, Texts],
            ( Module:symbol(Name, Values),
              label_text(Name, Spelling),
              Name =.. [Functor|Indices],
              maplist(source(Module), Indices, Given),
              append(Given, [""], Open),
              atomic_list_concat(Open, ', ', Arguments),
              format(string(Opening), "~q(~w", [Functor, Arguments]),
              (   is_list(Values)
              ->  maplist(source(Module), Values, Texts)
              ;   Texts = []
              ) ),
            Spellings).

source(Module, Term, Text) :-
    format(string(Text), "~W",
           [Term, [quoted(true), priority(999), spacing(next_argument), module(Module)]]).

"""The usual causes of a syntax error, of which SWI-Prolog says only "Operator expected"."""

import re
import unicodedata

QUOTED_OR_LAYOUT = re.compile(
    r"""(\b0'(?:\\.|''|.)|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")|(?:\s|%[^\n]*|/\*.*?\*/)+""", re.S
)
_CLAUSE = re.compile(r"\S.*?(?:\.(?=\s)|\Z)", re.S)

SLIPS = {
    r"/\*": "this comment has no closing */",
    r"^[ \t]*(#(?![=<>\\/!])|//)": "a comment starts with %",
    r"```": "remove the ``` lines around the rules",
    r"[\u2018-\u201f]": "write a straight quote for {0} ({name})",
    r"[^\w\s\x00-\x7f]": "Prolog does not know {0} ({name}); write it in ASCII, or quote it",
    r"\w'|['\"]": "a quote is not closed; inside quotes, write an apostrophe twice",
    r"::\s*:-": "a directive cannot carry a weight",
    r"(?<!\d)\.\d+\s*::": "write a 0 before the weight's point",
    r"(?<![#=])<=(?!=)": "write =< for <=",
    r"!=": r"write \= for != or, between numbers, =\=",
    r"<-(?=\s)": "write :- for <-",
    r"\bnot\s+[a-z]": r"write \+ for not",
    r"\bsymbol\([^:]*\d\.\.\d": "list the values, as in symbol(a, Vs) :- numlist(0, 9, Vs)",
    r"\)\.(?=\w)": "a full stop needs a space or a new line after it",
    r",(?=\s*\n[\d./ ]+::)": "this clause ends with a comma, not a full stop",
    r"[\w)\]](?=\s*\n\w|\s*\Z)": "this clause may lack its full stop",
    r"\b(?!(?:is|mod|rem|div|xor|in|ins)\b)[a-z]\w* +\(": "remove the space before the bracket",
}
"""In order of certainty. They are sought in the faulty clause, outside quotes and comments."""


def diagnosis(text: str, line: int) -> tuple[int, str] | None:
    """The line and the remedy of the likeliest slip in the clause that Prolog blames at `line`.

    Line 0 stands for the end of the text.
    """
    code = QUOTED_OR_LAYOUT.sub(lambda m: re.sub(r".", "Q" if m[1] else " ", m[0]), text)
    ends = [match.end() for match in re.finditer(r"\n|\Z", code)]
    first, last = [0, *ends][line - 1], ends[line - 1]
    clauses = [*_CLAUSE.finditer(code)]
    suspects = [c for c in clauses if c.start() < last and c.end() > first] or clauses[-1:]
    for pattern, remedy in SLIPS.items():
        for clause in suspects:
            if slip := re.search(pattern, clause[0], re.M):
                at = clause.start() + slip.start()
                name = unicodedata.name(code[at], ascii(code[at])).lower()
                return code.count("\n", 0, at) + 1, remedy.format(code[at], name=name)
    return None

"""The page, from a model and its result.json. The template escapes all that it is given."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from abl.evaluation import MEASURES, SOURCES, shown
from abl.kb.edits import Edit
from abl.kb.findings import Finding
from abl.kb.rules import Rules
from abl.report import curves
from abl.report.notes import conflicts, method, notes
from abl.report.samples import Sample

SYMBOLS_SHOWN = 12

_templates = Environment(
    loader=PackageLoader("abl.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters["number"] = "{:,.0f}".format
_templates.filters["percent"] = lambda share, places=0: f"{share:.{places}%}"


def page(
    rules: Rules,
    result: dict[str, Any],
    findings: list[Finding],
    history: curves.History,
    samples: list[Sample],
    perceived: bool,
) -> bytes:
    ranked = sorted(findings, key=lambda rule: (-round(rule.weight, 2), rule.line))
    html = _templates.get_template("report.html").render(
        name=rules.path.name,
        result=result,
        perceived=perceived,
        constraints=any(c.predicate == "inconsistent/0" for c in rules.weighted),
        sources={key: title for key, title in SOURCES.items() if key in result["scores"]},
        measures={k: t for k, t in MEASURES.items() if k in result["scores"].get("rules", {})},
        shown=shown,
        method=method(result),
        notes=notes(result),
        edits=[Edit.from_json(e) for e in result["repair"]["edits"]] if result["repair"] else [],
        conflicts=conflicts(result),
        verdicts=curves.VERDICTS,
        rules={v: [rule for rule in ranked if rule.verdict == v] for v in curves.VERDICTS},
        learning=curves.learning(history, findings, rules.starting_weights, result),
        cost=curves.cost(history),
        samples=samples,
        relevant=_relevant,
    )
    return html.encode(errors="replace")


def _relevant(symbols: dict[str, str], clause: str) -> list[tuple[str, str, bool]]:
    """Some of a counter-example's symbols, with whether the clause names them. Those that it
    names are the last to be left out."""
    text = clause.replace(" ", "")
    named = {n for n in symbols if (n[:-1] + "," if n[-1] == ")" else n + "(") in text}
    shown = set(sorted(symbols, key=lambda name: name not in named)[:SYMBOLS_SHOWN])
    return [(name, value, name in named) for name, value in symbols.items() if name in shown]

"""A model's rules as a table for a notebook, which takes the notebook's own style."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from abl.kb.edits import Edit
from abl.kb.findings import Finding, ranked
from abl.kb.rules import Rules

SHOWN_RULES = 40


def rule_table(rules: Rules, findings: list[Finding], edits: list[Edit]) -> str:
    templates = Environment(
        loader=PackageLoader("abl.report"), autoescape=True, undefined=StrictUndefined
    )
    template = templates.get_template("notebook.html")
    changes = {findings[edit.rule].line: edit.change for edit in edits}
    return template.render(
        name=rules.path.name, rules=ranked(findings), changes=changes, most=SHOWN_RULES
    )

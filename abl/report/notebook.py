"""A model's rules as a table for a notebook, which takes the notebook's own style."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from abl.kb.findings import Finding, ranked
from abl.kb.rules import Rules

SHOWN_RULES = 40


def rule_table(rules: Rules, findings: list[Finding]) -> str:
    templates = Environment(
        loader=PackageLoader("abl.report"), autoescape=True, undefined=StrictUndefined
    )
    template = templates.get_template("notebook.html")
    return template.render(name=rules.path.name, rules=ranked(findings), most=SHOWN_RULES)

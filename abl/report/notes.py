"""Sentences about a result.json, which the terminal and the page both show."""

from typing import Any

from abl.kb.values import listed

COMBINED = {
    "alternatives": "The rules combine as alternatives: any one of them may give the label.",
    "evidence": "The rules combine as evidence: each counts against the labels it does not give.",
}


def notes(result: dict[str, Any]) -> list[str]:
    """What the user may have to act on."""
    found = [f"The result is approximate. {result['approximation']}"] * bool(
        result["approximation"]
    )
    if unread := result.get("unread"):
        found.append(
            f"Nothing reads the column{'s' * (len(unread) > 1)} {listed(unread)}. Declare a symbol "
            "for each that the rules or the data alone should use."
        )
    if (repair := result.get("repair")) and not repair["finished"]:
        found.append("The repair spent its budget, and gives the best edits that it had found.")
    elif not repair and result["repairable"] and _trails(result):
        found.append("The rules trail the data alone. With --repair, they are edited to fit it.")
    return found + list(result["shortcuts"])


def _trails(result: dict[str, Any]) -> bool:
    """By three points of held-out accuracy."""
    seen = result["validation"]
    return bool(seen.get("rules_accuracy", 1) < seen.get("baseline_accuracy", 0) - 0.03)


def conflicts(result: dict[str, Any]) -> list[str]:
    return [
        f"Lines {a} and {b} give different labels: line {a} is right on {first:,} of those "
        f"examples, and line {b} on {second:,}."
        for (a, b), (first, second) in ((c["lines"], c["right"]) for c in result["conflicts"])
    ]


def method(result: dict[str, Any]) -> str:
    """How the rules combine, and what makes the predictions."""
    shares = sorted(result["mixture"]["shares"]["mixture"].items(), key=lambda pair: -pair[1])
    members = ", ".join(f"{share:.0%} {name.replace('+', ' with the ')}" for name, share in shares)
    combined = COMBINED.get(result["combine"], "") if result["rules"] else ""
    return f"{combined} {f'Predictions mix {members}.' * (len(shares) > 1)}".strip()

"""What the rules were worth, in a sentence."""

from abl.model import Scores
from abl.text.model import LabelScores


def summary(scores: Scores, rules_share: float, guarded: bool) -> str:
    ours, theirs = scores.accuracy, scores.baseline_accuracy
    if not guarded:
        return "No baseline was trained, so nothing checked that the rules help."
    if scores.rules_accuracy is not None and theirs is None:
        return "The test examples have images where the baseline saw none, so " + (
            "it was left out."
            if ours is not None
            else "only the rules could read them, and those did worse than the data alone."
        )
    if rules_share == 0:
        return (
            "The rules were set aside: on validation examples they did not beat the data alone, "
            "so predictions come from the baseline."
        )
    source = "The rules" if rules_share == 1 else f"The rules, as {rules_share:.0%} of a blend,"
    if ours is None or theirs is None:
        return f"{source} did no worse than the data alone on validation examples."
    if isinstance(scores, LabelScores):
        return (
            f"{source} took micro-F1 from {scores.baseline_micro_f1:.2%} to {scores.micro_f1:.2%}, "
            f"and macro-F1 from {scores.baseline_macro_f1:.2%} to {scores.macro_f1:.2%}."
        )
    gain = 100 * (ours - theirs)
    if abs(gain) < 0.05:
        return f"{source} matched the data alone, at {ours:.2%}."
    change = f"gained {gain:.1f} points over" if gain > 0 else f"lost {-gain:.1f} points to"
    return f"{source} {change} the data alone: {ours:.2%} against {theirs:.2%}."

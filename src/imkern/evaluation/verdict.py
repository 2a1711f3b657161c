"""An evaluation's figures in plain words."""

from typing import Any

# These only choose the wording, and were set by hand.
GOOD_ACCURACY = 0.9  # at the interval's lower end
WEAK_RECALL = 0.5
MOST_NAMED_CLASSES = 5


def verdict(summary: dict[str, Any]) -> str:
    return " ".join(filter(None, (_expectation(summary), _comparison(summary["baselines"]), _advice(summary))))


def _expectation(summary: dict[str, Any]) -> str:
    low, high = summary["interval"]
    if "accuracy" in summary:
        return f"Expect about {summary['accuracy']:.0%} of new pictures to be right (between {low:.0%} and {high:.0%})."
    return f"Expect to be off by about {summary['mean_absolute_error']:.3g} (between {low:.3g} and {high:.3g})."


def _comparison(baselines: dict[str, Any]) -> str:
    sides: dict[str, list[str]] = {"better than": [], "not clearly different from": [], "worse than": []}
    for name, baseline in baselines.items():
        least, most = baseline["gain_interval"]
        side = "better than" if least > 0 else "worse than" if most < 0 else "not clearly different from"
        sides[side].append(f"the {name.replace('_', ' ')}")
    clauses = [f"{side} {_listed(names)}" for side, names in sides.items() if names]
    return f"That is {'; '.join(clauses)}."


def _advice(summary: dict[str, Any]) -> str:
    classify = "accuracy" in summary
    least_gain, _ = summary["baselines"]["majority_class" if classify else "mean"]["gain_interval"]
    if least_gain <= 0:
        return "Do not rely on this model: it has not shown that it beats guessing."
    if not classify:
        return ""
    if weak := [str(label) for label, recall in summary["recall"].items() if recall < WEAK_RECALL]:
        named = _listed(weak) if len(weak) <= MOST_NAMED_CLASSES else f"{len(weak)} classes"
        return f"It misses most pictures of {named}: check its predictions, and label more of those."
    is_good = summary["interval"][0] >= GOOD_ACCURACY
    advice = "It is fit for most uses." if is_good else "More labels would add accuracy and certainty."
    return f"{advice} Check the predictions that are marked needs_review."


def _listed(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"

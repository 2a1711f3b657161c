"""What `gram`, `diagnose` and `evaluate` do with a folder of graphs in the TU format."""

import json
from pathlib import Path
from typing import Any

from imkern.cli.output import about_this_run, plain, print_table
from imkern.runtime import InputError, require


def gram_arrays(folder: Path, choices: list[str] | None) -> dict[str, Any]:
    """With several kernels, the matrix is their mean. A graph's path is the folder with its number."""
    import numpy as np

    from imkern.evaluation.graphs import named_kernel, usual_kernels
    from imkern.io import read_tu

    G, y = read_tu(folder)
    named = [named_kernel(choice, G) for choice in choices or usual_kernels(G)[:1]]
    return {
        "gram": sum(one.kernel(one.items) for one in named) / len(named),
        "paths": np.array([f"{folder}#{number}" for number in range(1, len(G) + 1)]),
        "labels": np.full(len(G), "") if y is None else y,
    }


def matrix_and_kernel(folder: Path, choice: str) -> tuple[Any, Any]:
    from imkern.evaluation.graphs import named_kernel
    from imkern.io import read_tu

    named = named_kernel(choice, read_tu(folder)[0])
    return named.kernel(named.items), named.plain


def evaluate(folder: Path, choices: list[str] | None, task: str, repeats: int, seed: int, as_json: bool) -> None:
    from imkern.evaluation.graphs import compare_kernels, usual_kernels
    from imkern.io import read_tu

    require(task != "inspection", "--task inspection is for pictures, not for graphs")
    has_numbers = any(folder.glob("*_graph_attributes.txt"))
    G, y = read_tu(folder, targets="attributes" if has_numbers and task == "regression" else "auto")
    if y is None or y.ndim > 1:
        found = "none" if y is None else f"{y.shape[1]}; choose one in Python, for nested_cross_validation"
        raise InputError(f"{folder}: evaluating needs one target per graph, but there are {found}")
    are_fractions = y.dtype.kind == "f" and (y % 1).any()
    if are_fractions or not any(folder.glob("*_graph_labels.txt")):
        task = "regression"
    summary = compare_kernels(G, y, choices or usual_kernels(G), task=task, repeats=repeats, seed=seed)
    if as_json:
        print(json.dumps(summary | about_this_run(folder, ", ".join(summary["kernels"])), indent=2))
        return
    form = ".1%" if summary["metric"] == "accuracy" else ".3g"
    print(plain(f"{summary['n_graphs']} graphs, {summary['protocol']}."), end="\n\n")
    rows = [
        [name, f"{one['mean']:{form}}", f"{one['deviation']:{form}}", one["settings"], f"{one['C']:g}"]
        for name, one in summary["kernels"].items()
    ]
    header = ["kernel", summary["metric"].replace("_", " "), "deviation over folds", "mostly chosen", "C"]
    print_table([header, ["a constant guess", f"{summary['constant_guess']:{form}}", "", "", ""], *rows])

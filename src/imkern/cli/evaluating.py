"""`imkern evaluate`."""

import json
import os
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import imkern
from imkern.cli import graphs, inspecting
from imkern.cli import options as o
from imkern.cli.estimators import load_model, new_inspector, new_model, refuse_given, with_wishes
from imkern.cli.output import about_this_run, finish, plain, print_table, relative_to_table, say, write_rows


@o.computing
def evaluate(
    data: o.Data,
    preset: o.Preset = "auto",
    kernels: o.Kernels = None,
    shots: Annotated[
        int | None, Option(min=1, help="Train on so many pictures per class, in place of 5 folds.")
    ] = None,
    repeats: Annotated[int | None, Option(min=1, help="By default 1, or 10 with --shots.")] = None,
    seed: Annotated[int, Option(min=0, help="Decides the splits.")] = 0,
    as_json: o.Json = False,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Also write a page with explanations.")] = None,
    task: o.Task = "classification",
    columns: o.Columns = None,
    backbone: o.Backbone = None,
    auto_groups: o.FindGroups = True,
    export_groups: Annotated[Path | None, Option(metavar="FILE.csv", help="Write the groups, to correct them.")] = None,
    excel: o.Excel = False,
    probe: Annotated[bool, Option(help="Compare with a linear probe, if a backbone is at hand.")] = True,
    landmarks: o.Landmarks = None,
    model: Annotated[Path | None, Option(help="Test this trained model, in place of training anew.")] = None,
    class_weight: o.ClassWeight = None,
    catch: o.Catch = None,
    max_error: o.MaxError = None,
    false_rejects: o.FalseRejects = None,
    size: o.Size = None,
    mask: o.Mask = None,
    keep_outliers: o.KeepOutliers = False,
    good: o.Good = "good",
) -> None:
    """Estimate how well a model would do, beside simple baselines. DATA may hold train/ and test/, or graphs."""
    from imkern.evaluation.verdict import in_words
    from imkern.io.inspection_sets import is_mvtec
    from imkern.io.tu import is_tu

    wishes: dict[str, Any] = {"class_weight": class_weight, "catch": catch, "max_error": max_error}
    for_models = {"kernel": kernels, "column": columns, "landmarks": landmarks, "repeats": repeats} | wishes
    for_inspectors = {
        "false_rejects": false_rejects,
        "size": size,
        "mask": mask,
        "keep_outliers": keep_outliers or None,
    }
    if is_tu(data):
        for_pictures: dict[str, Any] = {
            "model": model,
            "shots": shots,
            "report": report,
            "export_groups": export_groups,
        }
        for_pictures |= {"column": columns, "landmarks": landmarks, "backbone": backbone}
        refuse_given(for_pictures | wishes | for_inspectors, "is for pictures, not for graphs")
        graphs.evaluate(data, kernels, task, repeats or 1, seed, as_json)
        return
    if model:
        refuse_given(
            for_models | for_inspectors | {"shots": shots}, "is for training anew, and does not go with --model"
        )
        estimator = load_model(model, preset, backbone).set_params(unreadable="skip")
    else:
        task = "inspection" if is_mvtec(data, good) else task
        estimator = new_inspector(task, preset, backbone, for_models, **for_inspectors)

    if isinstance(estimator, imkern.ImageInspector):
        refuse_given({"export_groups": export_groups}, "does not go with an inspector")
        outcome = inspecting.evaluate(estimator, data, good, is_trained=bool(model), shots=shots, seed=seed)
    else:
        settings: dict[str, Any]
        if model:
            found, settings = _test_set(data, estimator), {"refit": False}
            estimator.set_params(find_groups=auto_groups)
        else:
            found, is_test = _training_and_test_set(data, numeric=task == "regression", columns=columns or ())
            settings = {"shots": shots, "repeats": repeats, "seed": seed, "probe": probe, "test": is_test}
            own = {"kernels": kernels, "backbone": backbone, "find_groups": auto_groups, "n_landmarks": landmarks}
            estimator = with_wishes(new_model(task, preset, **own), **wishes)
        outcome = imkern.evaluate(
            estimator, found.paths, found.labels, found.groups, columns=found.columns or None, **settings
        )
        if found.n_guesses:
            outcome.summary.update(n_guesses=found.n_guesses)
            outcome.summary.update(in_words(outcome.summary))
        _tell_of_groups(found, outcome.groups, export_groups, excel)
    name = os.path.abspath(model) if model else outcome.summary["model"]
    outcome.summary.update(about_this_run(data, name))
    if not as_json:
        (inspecting.print_evaluation if "auroc" in outcome.summary else print_evaluation)(outcome.summary)
    try:
        if report:
            from imkern.report import write_report

            write_report(outcome, report)
    finally:
        if as_json:  # last, since the report may add warnings
            print(json.dumps(outcome.summary | about_this_run(data, name), indent=2))
    finish(outcome.summary["skipped"])


def _test_set(data: Path, model: Any) -> Any:
    from dataclasses import replace

    import numpy as np

    from imkern.io.datasets import read_labelled
    from imkern.io.folders import find_split

    if (split := find_split(data)) and split.test:
        say(f"Testing on {split.test}.")
        data = split.test
    is_numeric = {name: categories is None for name, categories in model.columns_.items()}
    found = read_labelled(data, numeric=not hasattr(model, "classes_"), columns=is_numeric)
    if not hasattr(model, "classes_"):
        return found
    # A model from Python may have numbers as its classes, where folders and tables give text.
    classes = {str(label): label for label in model.classes_.tolist()}
    return replace(found, labels=np.array([classes.get(label, label) for label in found.labels.tolist()], object))


def _training_and_test_set(data: Path, **settings: Any) -> tuple[Any, Any]:
    """All pictures, and if the folder is split, which of them are for the test."""
    import numpy as np

    from imkern.io.datasets import Dataset, read_dataset, read_labelled
    from imkern.io.folders import find_split

    if not (split := find_split(data)):
        return read_dataset(data, **settings), None
    training = read_dataset(split.train, **settings)
    if not split.test:
        say(f"Only {split.train} has class folders, so it is split at random.")
        return training, None
    say(f"Training on {split.train}, and testing on {split.test}.")
    test = read_labelled(split.test)
    both = Dataset(paths=training.paths + test.paths, labels=np.append(training.labels, test.labels))
    return both, np.arange(len(both.paths)) >= len(training.paths)


def _tell_of_groups(found: Any, numbers: Any, table: Path | None, excel: bool) -> None:
    from imkern.collection.related import describe_groups
    from imkern.io.tables import exact_cells

    if found.groups is None and (note := describe_groups(numbers[numbers >= 0])):
        say(f"{note}. --export-groups writes them as a table to correct, and --no-auto-groups switches this off.")
    if table:
        paths = [relative_to_table(path, table) for path in found.paths]
        groups = ["" if group < 0 else f"g{group}" for group in numbers]
        rows = zip(paths, exact_cells(found.labels), groups, *map(exact_cells, found.columns.values()))
        write_rows(table, ["path", "label", "group", *found.columns], rows, excel)


def print_evaluation(summary: dict[str, Any]) -> None:
    classify = "accuracy" in summary
    keys = ("accuracy", "balanced_accuracy") if classify else ("mean_absolute_error", "r2")

    def number(value: float, sign: str = "") -> str:
        return format(value, f"{sign}.1%" if classify else f"{sign}.3g")

    def row(name: str, found: dict[str, Any]) -> list[str]:
        gains = [number(value, "+") for value in (found["gain"], *found["gain_interval"])] if "gain" in found else []
        interval = " to ".join(map(number, found["interval"]))
        gain = "{} ({} to {})".format(*gains) if gains else ""
        return [name.replace("_", " "), number(found[keys[0]]), interval, number(found[keys[1]]), gain]

    print(plain(f"{summary['n_pictures']} pictures, {summary['preset']}, {summary['protocol']}. {summary['groups']}"))
    print()
    header = ["", "accuracy" if classify else "mean error", "95% interval", "balanced" if classify else "R²"]
    rivals = [row(name, found) for name, found in summary["baselines"].items()]
    print_table([[*header, "imkern's gain"], row("imkern", summary), *rivals])
    if classify:
        alarms = {label: number(share) for label, share in summary["false_alarms"].items()}
        rows = [[label, number(recall), alarms.get(label, "")] for label, recall in summary["recall"].items()]
        print_table([["class", "recall", "false alarms"], *rows])
    judgement = [summary["expectation"], summary["comparison"], summary["advice"]]
    for line in (" ".join(filter(None, judgement)), *summary["cautions"], *summary["next_steps"]):
        print(plain(line))

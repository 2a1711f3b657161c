"""From options to an estimator: a new one, or one from a file."""

from pathlib import Path
from typing import Any

import imkern
from imkern.cli.output import settle_preset
from imkern.runtime import InputError, require


def refuse_given(options: dict[str, Any], cause: str) -> None:
    for name, value in options.items():
        require(value is None, f"--{name.replace('_', '-')} {cause}")


def new_model(task: str, preset: str, **settings: Any) -> Any:
    preset = settle_preset(preset, settings["kernels"], settings["backbone"])
    cls = imkern.ImageRegressor if task == "regression" else imkern.ImageClassifier
    return cls(preset, **settings, unreadable="skip")


def with_wishes(model: Any, *, class_weight: list[str] | None, catch: list[str] | None, max_error: float | None) -> Any:
    if not isinstance(model, imkern.ImageClassifier):
        refuse_given({"class_weight": class_weight, "catch": catch, "max_error": max_error}, "is for classes")
        return model
    weights = "balanced" if class_weight == ["balanced"] else _per_class("--class-weight", class_weight)
    return model.set_params(class_weight=weights, catch=_per_class("--catch", catch), max_error=max_error)


def _per_class(flag: str, entries: list[str] | None) -> dict[str, float] | None:
    numbers = {}
    for entry in entries or ():
        label, _, number = entry.rpartition("=")
        try:
            numbers[label] = float(number)
        except ValueError:
            label = ""
        if not label:
            raise InputError(f"{flag} takes a class and a number, as in crack=0.95, not {entry!r}")
    return numbers or None


def new_inspector(task: str, preset: str, backbone: str | None, others: dict[str, Any], **settings: Any) -> Any:
    """None for another task. ``others`` are the options that inspection does not take."""
    refuse_given(others if task == "inspection" else settings, f"does not go with --task {task}")
    if task != "inspection":
        return None
    given = {name: value for name, value in settings.items() if value is not None and name != "defects"}
    given["drop_outliers"] = not given.pop("keep_outliers", False)
    return imkern.ImageInspector(settle_preset(preset, None, backbone), backbone=backbone, unreadable="skip", **given)


def load_as(path: Path, *accepted: type, wanted: str, preset: str = "auto", backbone: str | None = None) -> Any:
    loaded: Any = imkern.load(path, backbone=backbone)
    require(isinstance(loaded, accepted), f"{path} holds an {type(loaded).__name__}, but this command needs {wanted}")
    require(preset in ("auto", loaded.preset, loaded.preset_), f"{path} was made with {loaded.preset_}, not {preset}")
    return loaded


def load_model(path: Path, preset: str, backbone: str | None) -> Any:
    accepted = imkern.ImageClassifier, imkern.ImageRegressor, imkern.ImageInspector
    return load_as(path, *accepted, wanted="a model from `imkern train`", preset=preset, backbone=backbone)

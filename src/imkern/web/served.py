"""A loaded model's answers to uploads, through its public methods. Nothing here knows of HTTP."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from imkern.io.pictures import name_of
from imkern.runtime import InputError, config, require
from imkern.web.drawing import explanation_png
from imkern.web.uploads import Upload

DEFAULT_K = 10  # as for `imkern search`
ACTIONS = {"predict": "review", "explain": "explain", "search": "search"}  # each with the method that it needs


class ServedModel:
    """It offers the ``actions`` for which the model has a method, so it need not know the kinds of model."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self.kind = type(model).__name__
        self.preset: str = model.preset_
        self.actions = [action for action, method in ACTIONS.items() if hasattr(model, method)]
        self.columns: dict[str, list[str] | None] = getattr(model, "columns_", {})
        classes = model.classes_.tolist() if hasattr(model, "classes_") else []
        self.classes = {str(label): label for label in classes}

    def predict(self, upload: Upload) -> Any:
        """The dataclass that the model's ``review`` yields."""
        columns = {name: [cell] for name, cell in self._cells(upload).items()}
        with _privately():
            (prediction,) = self._model.review([upload.content], **_if_any(columns))
        require(not prediction.error, prediction.error)
        return replace(prediction, path=upload.name)

    def explain(self, upload: Upload) -> bytes:
        """A PNG."""
        label = upload.fields.get("label")
        require(self.classes or not label, "label is for classifiers")
        chosen = [self.classes.get(label, label)] if label else []
        with _privately():
            why = self._model.explain(upload.content, *chosen, **_if_any(self._cells(upload)))
        return explanation_png(why)

    def search(self, upload: Upload) -> Any:
        """The dataclass that the model's ``search`` yields."""
        text = upload.fields.get("k", DEFAULT_K)
        try:
            k = int(text)
        except ValueError:
            raise InputError(f"k must be a whole number, not {text!r}") from None
        with _privately():
            (hits,) = self._model.search([upload.content], k)
        require(not hits.error, hits.error)
        return replace(hits, query=upload.name)

    def warm_up(self) -> dict[str, type]:
        """Do each action once, which loads the backbone and the compiled code. Returns the type of each answer."""
        upload = Upload(_sample_picture(), fields=dict.fromkeys(self.columns, ""))
        return {action: type(getattr(self, action)(upload)) for action in self.actions}

    def _cells(self, upload: Upload) -> dict[str, str]:
        """As in a table, spaces round a value do not count, and an empty one is missing."""
        absent = [name for name in self.columns if name not in upload.fields]
        require(not absent, f"this model also needs the columns {', '.join(absent)}: give them as query or form fields")
        return {name: upload.fields[name].strip() for name in self.columns}


def _if_any(columns: dict[str, Any]) -> dict[str, Any]:
    """A model that cannot have extra columns need not take the argument."""
    return {"columns": columns} if columns else {}


@contextmanager
def _privately() -> Iterator[None]:
    """Nothing of an upload reaches the disk cache, and an error does not call it by its place in a list."""
    try:
        with config(cache=False, progress=False):
            yield
    except InputError as error:
        raise InputError(str(error).removeprefix(f"{name_of(None, 0)}: ")) from None


def _sample_picture() -> bytes:
    """Squares of random colours, in which every extractor finds corners and regions."""
    squares = np.random.default_rng(0).integers(256, size=(8, 8, 3), dtype=np.uint8)
    file = io.BytesIO()
    Image.fromarray(squares).resize((128, 128), Image.Resampling.NEAREST).save(file, "PNG")
    return file.getvalue()

"""Models and indexes to and from the archive. docs/format.md describes the document."""

import os
from importlib import import_module
from typing import Any, ClassVar

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from imkern.io.archive import read_archive, write_archive
from imkern.io.index_file import IndexFile, is_index_file
from imkern.models.storage.schema import KINDS
from imkern.models.storage.sharing import for_sharing, restore
from imkern.models.storage.values import decode, encode
from imkern.pipeline.channels import TOKENS
from imkern.runtime import InputError, require
from imkern.runtime.cache import Arrays
from imkern.runtime.files import PathLike, require_writable
from imkern.runtime.version import __version__


class Stored(BaseEstimator):
    """An estimator that ``save`` writes and ``load`` reads."""

    _kind: ClassVar[str]  # its entry in the schema
    _written_by = __version__  # of the file that it was loaded from

    @property
    def _extractors(self) -> dict[str, Any]:
        raise NotImplementedError

    def save(self, path: PathLike, *, thumbnails: bool | None = None) -> None:
        """Write one self-contained file, atomically. It holds no code, so a kernel of your own is refused.

        It holds no absolute path. On this machine, explanations and ``nearest`` still find the training pictures.

        Parameters
        ----------
        path : str or path
            The file to write.
        thumbnails : bool, default=None
            With True, small copies of the training pictures are embedded, so that explanations show them on any
            machine. By default they are not, unless the model was loaded from a file that has them.
        """
        check_is_fitted(self)
        require_writable(path)
        shared, training_files = for_sharing(self, path, thumbnails)
        document, arrays = shared._document(path)
        write_archive(path, document | {"training_files": training_files}, arrays)

    def _document(self, path: PathLike) -> tuple[dict[str, Any], Arrays]:
        check_is_fitted(self)
        kind = KINDS[self._kind]
        arrays: Arrays = {}
        try:
            settings = encode({name: getattr(self, name) for name in kind.settings}, arrays)
            state = encode(kind.write(self), arrays)
        except InputError as error:
            raise InputError(f"cannot save {path}: {error}") from None
        return {"written_by": __version__, "kind": self._kind, "settings": settings, "state": state}, arrays


def load(path: PathLike, *, backbone: PathLike | None = None) -> Any:
    """Open a file that ``save`` wrote, in this or any earlier release. No code in the file is run.

    Parameters
    ----------
    path : str or path
        The file.
    backbone : str or path, default=None
        Where the weights of its backbone are now, if it has one and they have moved. They must be the same weights.

    Returns
    -------
    estimator : ImageClassifier, ImageRegressor, ImageInspector or ImageIndex
        Fitted. An index reads its file as it needs it, so that must stay in place.

    See Also
    --------
    ImageClassifier.save : Writes such a file.
    """

    def build(document: dict[str, Any], arrays: Arrays) -> Stored:
        kind = KINDS[document["kind"]]
        cls = getattr(import_module("imkern.models"), kind.class_name)
        estimator = cls(**decode(document["settings"], arrays))
        vars(estimator).update(kind.read(decode(document["state"], arrays) | {"file": index_file}))
        estimator._written_by = document.get("written_by")
        if hasattr(estimator, "_trained"):
            restore(estimator, path, document.get("training_files", {}))
        return estimator

    index_file, header = IndexFile.open(path) if is_index_file(path) else (None, None)
    estimator = read_archive(path, build, header)
    if backbone is not None:
        require(TOKENS in estimator._extractors, f"{path} uses no backbone")
        estimator._extractors[TOKENS] = estimator._extractors[TOKENS]._relocated(backbone)
        estimator.set_params(backbone=os.fspath(backbone))
    return estimator

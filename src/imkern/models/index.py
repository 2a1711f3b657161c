"""Search by picture, as an estimator."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

from sklearn.utils.validation import check_is_fitted

from imkern.io.archive import write_zip
from imkern.io.pictures import as_list, name_of
from imkern.models.search.boxes import as_shares, checked_box, region_weights
from imkern.models.search.contents import Contents
from imkern.models.search.indexing import index_pictures
from imkern.models.search.ranking import ranked
from imkern.models.storage import Stored
from imkern.pipeline.compaction import FOR_INDEXES
from imkern.pipeline.extraction import named_errors, skips
from imkern.pipeline.kernel import PictureKernel
from imkern.pipeline.preset_terms import SEARCH_TERMS
from imkern.pipeline.presets import make_kernel
from imkern.runtime import InputError
from imkern.runtime.errors import require_count
from imkern.runtime.files import PathLike
from imkern.runtime.fitting import all_or_nothing


@dataclass(frozen=True, kw_only=True)
class Hits:
    """The pictures most like one query, best first.

    Attributes
    ----------
    query : str
        The query's path, or else its position.
    paths : list of str
        The indexed pictures that were found.
    scores : list of float
        1 for the same picture, and about 0 for an unrelated one. For a box, 1 if all of it is found.
    error : str or None
        Why the query cannot be read. Then there are no hits.
    """

    query: str
    paths: list[str]
    scores: list[float]
    error: str | None = None


class ImageIndex(Stored):
    """Finds the indexed pictures that are most like a query.

    Sketches of whole pictures and of their regions pick a shortlist, and the full kernel ranks it. The features stay on
    disk: in the file that was opened, and until they are saved, in a temporary one.

    Parameters
    ----------
    preset : {"auto", "fast", "classic", "deep", "deep-only", "best"}, default="auto"
        The features and kernels. ``"auto"`` is deep, but classic where the weights cannot be had.
    backbone : str or path, default=None
        For the deep presets: a model on the Hugging Face hub, or a local folder. By default DINOv2-small.
    unreadable : {"raise", "skip"}, default="raise"
        What ``fit`` and ``update`` do with a picture that they cannot read.

    Attributes
    ----------
    preset_ : str
        The preset that was used.
    changes_ : dict of str to int
        How many pictures the last ``fit`` or ``update`` added, kept and dropped. It is not saved.
    skipped_ : dict of str to str
        Why each picture that it skipped could not be read. It is not saved.

    See Also
    --------
    imkern.load : Opens a saved index.
    """

    _kind = "ImageIndex"
    _contents: Contents

    def __init__(self, preset: str = "auto", *, backbone: str | None = None, unreadable: str = "raise") -> None:
        self.preset = preset
        self.backbone = backbone
        self.unreadable = unreadable

    @property
    def paths_(self) -> list[str]:
        """The indexed pictures."""
        return [file.path for file in self._contents.files]

    def fit(self, pictures: Any, y: Any = None) -> Self:
        """Index pictures afresh. If it fails, the index stays as it was.

        Parameters
        ----------
        pictures : sequence of n paths, arrays or PIL images
            The pictures.
        y : object, default=None
            Ignored.

        Returns
        -------
        self : ImageIndex
            Fitted.
        """
        pictures = as_list(pictures)
        kernel = make_kernel(self.preset, backbone=self.backbone, presets=SEARCH_TERMS, precisions=FOR_INDEXES)
        return self._take_in(pictures, kernel.fit_extraction(pictures), None)

    def update(self, pictures: Any) -> Self:
        """Make the index hold exactly these pictures. If it fails, the index stays as it was.

        Its file changes at the next ``save``. A warning tells if the new pictures make its fitted settings stale.

        Parameters
        ----------
        pictures : sequence of n paths, arrays or PIL images
            Only those whose content is new are described.

        Returns
        -------
        self : ImageIndex
            Updated.
        """
        check_is_fitted(self)
        return self._take_in(as_list(pictures), self._kernel, self._contents)

    def search(self, pictures: Any, k: int = 10, *, box: Sequence[int] | None = None) -> Iterator[Hits]:
        """Find the most similar indexed pictures.

        Parameters
        ----------
        pictures : sequence of n paths, arrays or PIL images
            The queries. One that cannot be read stops nothing.
        k : int, default=10
            The most hits per query.
        box : (x, y, width, height), default=None
            Seek only this part of each query, wherever it lies in an indexed picture. In pixels of the upright query.

        Yields
        ------
        hits : Hits
            One per query, in order.
        """
        check_is_fitted(self)
        require_count("k", k)
        pictures = as_list(pictures)
        if box is not None:
            box = checked_box(box)
            yield from (self._search_part(picture, name_of(picture, i), k, box) for i, picture in enumerate(pictures))
            return
        for batch in self._kernel.extraction.batches(pictures):
            found = (
                {} if batch.channels is None else dict(zip(batch.indices, ranked(self._contents, batch.channels, k)))
            )
            for i in sorted([*found, *batch.errors]):
                paths, scores = found.get(i, ([], []))
                yield Hits(query=name_of(pictures[i], i), paths=paths, scores=scores, error=batch.errors.get(i))

    def save(self, path: PathLike) -> None:  # type: ignore[override]
        """Write one self-contained file. To the file that was opened, only the changes are written.

        Either way, a crash leaves the old index or the new one. The file holds no pictures and no code.

        Parameters
        ----------
        path : str or path
            The file to write.
        """
        write_zip(header := io.BytesIO(), *self._document(path))
        self._contents = self._contents.saved(path, header.getvalue())

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_contents")

    @property
    def _kernel(self) -> PictureKernel:
        return self._contents.fitted.kernel

    @property
    def _extractors(self) -> dict[str, Any]:
        return self._kernel.extraction.extractors

    def _search_part(self, picture: Any, name: str, k: int, box: Sequence[int]) -> Hits:
        try:
            corners = as_shares(box, picture, self._kernel.extraction.reading)
        except InputError as error:
            return Hits(query=name, paths=[], scores=[], error=str(error))
        query = self._kernel.extraction.describe([picture]).channels
        ((paths, scores),) = ranked(self._contents, query, k, region_weights(self._kernel.terms, query, corners))
        return Hits(query=name, paths=paths, scores=scores)

    @all_or_nothing
    def _take_in(self, pictures: list[Any], kernel: PictureKernel, old: Contents | None) -> Self:
        self._contents, self.changes_, errors = index_pictures(kernel, pictures, old, skip=skips(self.unreadable))
        self.preset_ = kernel.name
        self.skipped_ = named_errors(pictures, errors)
        return self

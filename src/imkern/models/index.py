"""Search by picture, as an estimator."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from sklearn.utils.validation import check_is_fitted

from imkern.io.pictures import as_list, name_of
from imkern.models.retrieval import IndexedPictures, index_pictures
from imkern.models.storage import Stored
from imkern.pipeline.extraction import named_errors, skips
from imkern.pipeline.kernel import PictureKernel
from imkern.pipeline.preset_terms import SEARCH_TERMS
from imkern.pipeline.presets import make_kernel
from imkern.runtime.errors import require_count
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
        1 for the same picture, and about 0 for an unrelated one.
    error : str or None
        Why the query cannot be read. Then there are no hits.
    """

    query: str
    paths: list[str]
    scores: list[float]
    error: str | None = None


class ImageIndex(Stored):
    """Finds the indexed pictures that are most like a query.

    Whole-picture vectors pick a shortlist, and the full kernel ranks it.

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
    paths_ : list of str
        The indexed pictures.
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
    _indexed: IndexedPictures

    def __init__(self, preset: str = "auto", *, backbone: str | None = None, unreadable: str = "raise") -> None:
        self.preset = preset
        self.backbone = backbone
        self.unreadable = unreadable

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
        kernel = make_kernel(self.preset, backbone=self.backbone, presets=SEARCH_TERMS)
        return self._take_in(pictures, kernel.fit_extraction(pictures), None)

    def update(self, pictures: Any) -> Self:
        """Make the index hold exactly these pictures. If it fails, the index stays as it was.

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
        return self._take_in(as_list(pictures), self._indexed.kernel, self._indexed)

    def search(self, pictures: Any, k: int = 10) -> Iterator[Hits]:
        """Find the most similar indexed pictures.

        Parameters
        ----------
        pictures : sequence of n paths, arrays or PIL images
            The queries. One that cannot be read stops nothing.
        k : int, default=10
            The most hits per query.

        Yields
        ------
        hits : Hits
            One per query, in order.
        """
        check_is_fitted(self)
        require_count("k", k)
        pictures = as_list(pictures)
        for batch in self._indexed.kernel.extraction.batches(pictures):
            found = {} if batch.channels is None else dict(zip(batch.indices, self._indexed.ranked(batch.channels, k)))
            for i in sorted([*found, *batch.errors]):
                best, scores = found.get(i, ([], []))
                paths = [self.paths_[j] for j in best]
                yield Hits(query=name_of(pictures[i], i), paths=paths, scores=scores, error=batch.errors.get(i))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_indexed")

    @property
    def _extractors(self) -> dict[str, Any]:
        return self._indexed.kernel.extraction.extractors

    @all_or_nothing
    def _take_in(self, pictures: list[Any], kernel: PictureKernel, old: IndexedPictures | None) -> Self:
        indexing = index_pictures(kernel, pictures, old, skip=skips(self.unreadable))
        self._indexed = indexing.indexed
        self.preset_ = kernel.name
        self.paths_ = [name_of(pictures[i], i) for i in indexing.order]
        self.changes_ = indexing.changes
        self.skipped_ = named_errors(pictures, indexing.errors)
        return self

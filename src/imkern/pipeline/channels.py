"""The descriptions of a picture that a model can compare."""

from dataclasses import dataclass
from typing import Any

from imkern.structures.channels import Channels

# The extractors, by the name under which their outputs stand.
FINGERPRINTS = "fingerprints"
COLOURS = "colours"
JETS = "jets"
MOMENTS = "moments"
REGIONS = "regions"
TOKENS = "tokens"


@dataclass(frozen=True)
class Channel:
    """One output of one extractor, or an extra column."""

    source: str
    output: str | None = None  # where the extractor has several
    n_regions: int | None = None  # in place of that, for its graph of so many regions

    @property
    def path(self) -> str:
        last = self.output or self.n_regions
        return self.source if last is None else f"{self.source}/{last}"

    def of(self, channels: Channels) -> Any:
        """This channel's structure, with one item per picture."""
        return channels.at(self.path)


THUMBNAILS = Channel(FINGERPRINTS, "thumbnail")
LAYOUTS = Channel(FINGERPRINTS, "layout")
HISTOGRAMS = Channel(COLOURS)
POINTS = Channel(JETS)
CLASS_TOKENS = Channel(TOKENS, "class_token")
MEAN_PATCHES = Channel(TOKENS, "mean_patch")
MIDDLE_LAYERS = Channel(TOKENS, "middle")


def extra_column(position: int) -> Channel:
    """By position, since a column's name may hold any character."""
    return Channel(f"column {position}")

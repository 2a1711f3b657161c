"""What a file shows, by which a picture is known again after an edit has changed its bytes."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from imkern.io.pictures import Reading, capture_time, fetch, to_pixels
from imkern.io.thumbnails import thumbnail_of
from imkern.runtime import InputError


class Appearance(NamedTuple):
    thumbnail: bytes
    capture_time: str | None

    @staticmethod
    def of(path: Path) -> "Appearance | None":
        """None if the picture cannot be read."""
        with suppress(InputError):
            content = fetch(path)
            return Appearance(thumbnail_of(to_pixels(content, Reading())[0]), capture_time(content))
        return None

    def matches(self, other: "Appearance | None") -> bool:
        """Whether the two show the same, as after a new tag, a rotation, or a change of size or quality."""
        from imkern.collection.copies import thumbnails_match, were_taken_apart  # slow to import, and seldom needed

        if other is None or were_taken_apart(self.capture_time, other.capture_time):
            return False
        return thumbnails_match(self.thumbnail, other.thumbnail)

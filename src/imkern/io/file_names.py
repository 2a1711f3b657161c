"""Users' text as the name of a file or a folder."""

import os
import re
import unicodedata
from collections.abc import Iterator
from itertools import count

LONGEST_STEM = 200  # bytes, which leaves room for a number and an extension within a file system's 255

_UNSAFE = re.compile(r'[\x00-\x1f\x7f<>:"/\\|?*]')
_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)", re.IGNORECASE)


def harmless(name: str) -> str:
    """One visible part of a path, on every system."""
    name = harmless_characters(name)
    while len(os.fsencode(name)) > LONGEST_STEM:
        name = name[:-1]
    name = re.sub(r"^[. ]|[. ]$", "_", name)
    return f"_{name}" if not name or _DEVICE.match(name) else name


def harmless_characters(text: str) -> str:
    return _UNSAFE.sub("_", text)


def numbered(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name} ({number})" for number in count(2))


def folded(name: str) -> str:
    """Equal for names that some file system takes for one, since it ignores case and Unicode form."""
    return unicodedata.normalize("NFC", name).casefold()

"""The mark on every picture that imkern draws, by which a map or an explanation is never taken for a user's picture."""

import zlib
from contextlib import suppress
from pathlib import Path

from imkern.io.formats.common import PNG_SIGNATURE

_NOTE = b"drawn by imkern"
_PNG_HEADER = len(PNG_SIGNATURE) + 25  # bytes, with the chunk IHDR, which must come first
_MARKED_WITHIN = 128  # bytes


def marked(content: bytes, subject: str = "") -> bytes:
    """A PNG or a JPEG gets a comment right after its header. imkern reads no other format that it draws.

    ``subject`` is a digest that tells of which picture it was drawn.
    """
    note = _note(subject)
    if content.startswith(PNG_SIGNATURE):
        text = b"tEXtComment\0" + note
        chunk = (len(text) - 4).to_bytes(4) + text + zlib.crc32(text).to_bytes(4)
        return content[:_PNG_HEADER] + chunk + content[_PNG_HEADER:]
    if content.startswith(b"\xff\xd8\xff\xe0"):
        after_jfif = 4 + int.from_bytes(content[4:6])
        return content[:after_jfif] + b"\xff\xfe" + (len(note) + 2).to_bytes(2) + note + content[after_jfif:]
    return content


def is_drawing(path: Path, subject: str = "") -> bool:
    if path.suffix.lower() in (".png", ".jpg", ".jpeg") and path.is_file():
        with suppress(OSError), open(path, "rb", buffering=0) as file:
            return _note(subject) in file.read(_MARKED_WITHIN)
    return False


def _note(subject: str) -> bytes:
    return _NOTE + (f" of {subject}".encode() if subject else b"")

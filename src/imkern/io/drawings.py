"""The mark on every picture that imkern draws, by which a map or an explanation is never taken for a user's picture."""

import zlib
from contextlib import suppress
from pathlib import Path

from imkern.io.formats.common import PNG_SIGNATURE

_NOTE = b"drawn by imkern"
_TEXT = b"tEXtComment\0" + _NOTE
_PNG_CHUNK = (len(_TEXT) - 4).to_bytes(4) + _TEXT + zlib.crc32(_TEXT).to_bytes(4)
_JPEG_SEGMENT = b"\xff\xfe" + (len(_NOTE) + 2).to_bytes(2) + _NOTE
_PNG_HEADER = len(PNG_SIGNATURE) + 25  # bytes, with the chunk IHDR, which must come first
_MARKED_WITHIN = 128  # bytes


def marked(content: bytes) -> bytes:
    """A PNG or a JPEG gets a comment right after its header. imkern reads no other format that it draws."""
    if content.startswith(PNG_SIGNATURE):
        return content[:_PNG_HEADER] + _PNG_CHUNK + content[_PNG_HEADER:]
    if content.startswith(b"\xff\xd8\xff\xe0"):
        after_jfif = 4 + int.from_bytes(content[4:6])
        return content[:after_jfif] + _JPEG_SEGMENT + content[after_jfif:]
    return content


def is_drawing(path: Path) -> bool:
    if path.suffix.lower() in (".png", ".jpg", ".jpeg") and path.is_file():
        with suppress(OSError), open(path, "rb", buffering=0) as file:
            start = file.read(_MARKED_WITHIN)
            return _PNG_CHUNK in start or _JPEG_SEGMENT in start
    return False

"""Writing a file so that it is either whole or untouched."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from imkern.runtime.errors import require

PathLike = str | os.PathLike[str]


def require_writable(path: PathLike) -> None:
    """Refuse a wrong output path before the work that it would waste."""
    target = Path(path)
    require(not target.is_dir(), f"cannot write {target}: it is a folder")
    require(target.parent.is_dir(), f"cannot write {target}: the folder {target.parent} does not exist")
    require(os.access(target if target.exists() else target.parent, os.W_OK), f"cannot write {target}: no permission")


@contextmanager
def replacing(path: PathLike, *, durable: bool = True) -> Iterator[BinaryIO]:
    """Open a file that takes the place of ``path`` once the block has ended well."""
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device, which must not be replaced
        with open(path, "wb") as stream:
            yield stream
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with open(draft, "xb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)

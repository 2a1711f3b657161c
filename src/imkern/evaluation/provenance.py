"""What a report must say of itself, since it is passed on without the terminal that it came from."""

import os
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from imkern.runtime.files import common_parts
from imkern.runtime.version import __version__


def provenance(data: str, model: str | None, warnings: Sequence[str]) -> dict[str, Any]:
    date = datetime.now().astimezone().isoformat(" ", "minutes")
    return {"data": data, "model": model, "date": date, "version": __version__, "warnings": list(warnings)}


def common_folder(pictures: Sequence[Any]) -> str:
    if not all(isinstance(picture, str | os.PathLike) for picture in pictures):
        return f"{len(pictures)} pictures in memory"
    folders = [os.path.abspath(picture).split(os.sep)[:-1] for picture in pictures]
    return os.sep.join(common_parts(folders)) or "several folders"

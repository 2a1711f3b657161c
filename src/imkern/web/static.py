"""The files of a page."""

from collections.abc import Awaitable, Callable
from importlib.resources import files

from fastapi import FastAPI, Response

# Not left to the system's table, which on Windows may call a script plain text.
_MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}


def add_page(app: FastAPI, folder: str) -> None:
    """One route for each file of this folder of ``imkern.web``, so that no request's path reaches the disk."""
    for file in files("imkern.web").joinpath(folder).iterdir():
        if media_type := _MEDIA_TYPES.get(file.name.rpartition(".")[2]):
            path = "/" if file.name == "index.html" else f"/{file.name}"
            app.add_api_route(path, _sending(file.read_bytes(), media_type), include_in_schema=False)


def _sending(content: bytes, media_type: str) -> Callable[[], Awaitable[Response]]:
    async def send() -> Response:
        return Response(content, media_type=media_type)

    return send

"""FastAPI, set up as every server of imkern needs it."""

from typing import Any

from fastapi import FastAPI

from imkern.runtime.version import __version__
from imkern.web.responses import refuse_in_words

# FastAPI reports requests to any OpenTelemetry provider in the process. Versions that do not, ignore this setting.
_NO_TELEMETRY: Any = {"tracing": False, "metrics": False, "logs": False, "auto_configure": False}


def new_app() -> FastAPI:
    """With no routes but ``/openapi.json``, and no guards yet."""
    app = FastAPI(
        title="imkern",
        version=__version__,
        docs_url=None,  # both pages of documentation load their scripts from elsewhere
        redoc_url=None,
        redirect_slashes=False,  # a redirect would drop the token from the path
        telemetry=_NO_TELEMETRY,
    )
    refuse_in_words(app)
    return app

"""The threads that work for requests, and the queue before them."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from http import HTTPStatus
from typing import Any, TypeVar

from joblib import parallel_config
from joblib.parallel import get_active_backend
from starlette.exceptions import HTTPException

from imkern.runtime.tasks import n_threads

T = TypeVar("T")
RETRY_SECONDS = 1  # the least that the header can say; a place is usually free sooner


class Workers:
    """Runs calls under the ``imkern.config`` and joblib settings that held where it was made.

    Only the event loop's thread may use it, so its counts need no lock.
    """

    def __init__(self, places: int) -> None:
        self._places = places
        self._taken = 0
        self._calls = 0
        self._context = copy_context()
        self._backend = get_active_backend()[0]
        self._n_threads = n_threads()
        self._pool = ThreadPoolExecutor(self._n_threads, "imkern-worker")

    @contextmanager
    def place(self) -> Iterator[None]:
        """A place in the queue. Take it before reading a body, so that the places also bound the memory."""
        if self._taken >= self._places:
            cause = f"the server is busy: its queue of {self._places} is full; try again shortly"
            raise HTTPException(HTTPStatus.SERVICE_UNAVAILABLE, cause, {"Retry-After": str(RETRY_SECONDS)})
        self._taken += 1
        try:
            yield
        finally:
            self._taken -= 1

    async def run(self, function: Callable[..., T], *arguments: Any) -> T:
        self._calls += 1
        # A lone call gets every thread, and a crowd one each.
        share = max(1, self._n_threads // self._calls)

        def call() -> T:
            with parallel_config(self._backend, n_jobs=share):
                return function(*arguments)

        try:
            return await asyncio.wrap_future(self._pool.submit(self._context.copy().run, call))
        finally:
            self._calls -= 1

"""Running extractors over pictures: reading, threads, the cache, and naming the pictures that fail."""

import json
import os
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from imkern.io.formats.protocol import Decoded
from imkern.io.pictures import PictureNote, Reading, Source, fetch, memory_to_read, name_of, to_pixels
from imkern.runtime import InputError, warn
from imkern.runtime.cache import Arrays, code_version, digest
from imkern.runtime.settings import current
from imkern.runtime.tasks import Known, Task, run
from imkern.structures.channels import Channels, pack


class _Memory:
    """Features by the picture's content and the extractor, and the content of the files seen so far."""

    def __init__(self) -> None:
        self.features: dict[tuple[str, str], Arrays] = {}
        self.contents: dict[Any, str] = {}

    def recall(self, content: str | None, recipes: Mapping[str, str]) -> Arrays | None:
        found: Arrays = {}
        for recipe in recipes.values():
            if content is None or (content, recipe) not in self.features:
                return None
            found |= self.features[content, recipe]
        return found

    def keep(self, content: str, recipes: Mapping[str, str], arrays: Arrays) -> None:
        for name, recipe in recipes.items():
            self.features[content, recipe] = {key: arrays[key] for key in arrays if key.startswith(f"{name}/")}


_memory: ContextVar[_Memory | None] = ContextVar("imkern_features", default=None)


@contextmanager
def remembering_features() -> Iterator[None]:
    """Within the block, each extractor describes each picture once, whichever estimator asks. Files must not change."""
    token = _memory.set(_Memory())
    try:
        yield
    finally:
        _memory.reset(token)


def describe(pictures: Sequence[Any], extractors: Mapping[str, Any], reading: Reading) -> Iterator[Arrays | str]:
    """For each picture in turn, its packed channels, or the reason why it cannot be read."""
    for extractor in extractors.values():
        extractor._check_settings()
    extractors = {name: extractor._pinned() for name, extractor in extractors.items()}
    reading = reading.as_configured()
    size = max(extractor._working_size for extractor in extractors.values())
    shared = code_version("structures", "io", "backbones", "features"), json.dumps(asdict(reading), sort_keys=True)
    recipes = {name: digest(*shared, name, extractor._identity()) for name, extractor in extractors.items()}
    compute = partial(_describe_one, extractors, reading, size)
    memory = _memory.get()
    contents: deque[str] = deque()  # of the tasks under way; empty where there is nothing new to remember

    def task_and_content(picture: Any) -> tuple[Task | Known, str]:
        is_path = isinstance(picture, str | os.PathLike)
        if memory and is_path and (arrays := memory.recall(memory.contents.get(picture), recipes)):
            return Known(arrays), ""
        try:
            source = fetch(picture)  # here and not in the task, since a worker may not see this disk
        except InputError as error:
            return Known(_failure(str(error))), ""
        content = content_digest(source) if memory or current().cache else ""
        if memory and is_path:
            memory.contents[picture] = content
        if memory and (arrays := memory.recall(content, recipes)):
            return Known(arrays), ""
        return Task(
            compute, (source,), digest(*recipes.values(), content), memory_to_read(source, reading, size)
        ), content

    def tasks() -> Iterator[Task | Known]:
        for task, content in map(task_and_content, pictures):
            contents.append(content)
            yield task

    told: set[str] = set()
    for index, result in enumerate(run(tasks(), len(pictures), "Describing")):
        content = contents.popleft()
        for note in str(result.pop("note", "")).splitlines():
            if (gist := PictureNote.gist(note)) not in told:
                told.add(gist)
                warn(f"{name_of(pictures[index], index)}, and any like it: {note}", PictureNote)
        if "error" in result:
            yield str(result["error"])
            continue
        if memory and content:
            memory.keep(content, recipes, result)
        yield result


def content_digest(source: Source) -> str:
    if not isinstance(source, Decoded):
        return digest(source)
    samples, extras = source.samples, repr(source[1:])
    if isinstance(samples, np.ndarray):
        return digest(samples, extras)
    looks = samples.mode, samples.size, samples.getpalette(None), samples.info.get("transparency")
    return digest(samples.tobytes(), repr(looks), extras)


def _failure(reason: str) -> Arrays:
    return {"error": np.array(reason)}


def _describe_one(extractors: Mapping[str, Any], reading: Reading, size: int, source: Source) -> Arrays:
    try:
        pixels, notes = to_pixels(source, reading, size)
    except InputError as error:
        return _failure(str(error))
    channels = Channels({name: extractor._describe(pixels) for name, extractor in extractors.items()})
    return pack(channels) | {"note": np.array("\n".join(notes))}

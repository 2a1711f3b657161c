"""Built graphs on disk. As with the feature cache, whatever goes wrong with them, the work goes on."""

from contextlib import suppress
from pathlib import Path

from imkern.runtime.cache import Cache, digest
from imkern.runtime.files import replacing


def find_graph(key: str) -> tuple[str, Path] | None:
    """The precision and the file of a whole graph. A file's name ends in a digest of its content."""
    for file in sorted(Cache().graphs.glob(f"{key}.*.onnx")):
        _, precision, *seal, _ = file.name.split(".")
        with suppress(OSError):
            if seal == [digest(file)]:
                return precision, file
            file.unlink()
    return None


def keep_graph(key: str, precision: str, graph: bytes) -> None:
    folder = Cache().graphs
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(folder / f"{key}.{precision}.{digest(graph)}.onnx", durable=False) as file:
            file.write(graph)

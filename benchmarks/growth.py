"""Time and memory at a usual size and at ten times that. It needs an idle machine."""

import io
import tempfile
import time
import tracemalloc
import warnings
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from common import print_header, print_row, run_sections
from engines import run_process
from PIL import Image

import imkern
from imkern.io import find_pictures, read_dataset, read_picture
from imkern.io.archive import read_archive, write_archive
from imkern.kernels import Summation, Walk
from imkern.learn import LeastSquaresSVM

Job = Callable[[], Any]
RNG = np.random.default_rng(0)


def table_rows(folder: Path, n: int) -> Job:
    (folder / "t.csv").write_text("path,label\n" + "".join(f"{i}.jpg,c{i % 9}\n" for i in range(n)))
    return partial(read_dataset, folder / "t.csv")


def model_megabytes(folder: Path, n: int) -> Job:
    write_archive(folder / "m", {}, {str(k): RNG.random(250_000, np.float32) for k in range(n)})
    return partial(read_archive, folder / "m", lambda *_: None)


def classes(folder: Path, n: int) -> Job:
    X = RNG.normal(size=(400, 20))
    return partial(LeastSquaresSVM().fit, X @ X.T, np.arange(400) % n)


def _tiff(samples: np.ndarray, **options: Any) -> Job:
    tifffile.imwrite(file := io.BytesIO(), samples, photometric="minisblack", **options)
    return partial(read_picture, file.getvalue())


def bands(folder: Path, n: int) -> Job:
    return _tiff(RNG.integers(4096, size=(512, 512, n), dtype="u2"), planarconfig="contig")


def pages(folder: Path, n: int) -> Job:
    return _tiff(RNG.integers(4096, size=(n, 256, 256), dtype="u2"))


def aspect_ratio(folder: Path, n: int) -> Job:
    return _tiff(RNG.integers(4096, size=(200, 200 * n), dtype="u2"))


def folder_depth(folder: Path, n: int) -> Job:
    for depth in range(1, n + 1):
        Path(folder, *"a" * depth).mkdir()
        for k in range(100):
            Path(folder, *"a" * depth, f"{k}.jpg").touch()
    return partial(find_pictures, folder)


def _ring(n: int, degree: int) -> Job:
    around = [[(i + k) % n for k in range(-degree // 2, degree // 2 + 1) if k] for i in range(n)]
    return partial(Walk(), imkern.Graphs.from_lists([(around, RNG.random((n, 8)), np.ones(n))] * 4))


def vertices(folder: Path, n: int) -> Job:
    return _ring(n, 6)


def degree(folder: Path, n: int) -> Job:
    return _ring(300, n)


def points(folder: Path, n: int) -> Job:
    return partial(Summation(), [RNG.random((n, 18))], [RNG.random((n, 18))])


# The usual size, and by what power of it the job itself grows.
USUAL = {
    table_rows: (10_000, 1),
    model_megabytes: (20, 1),
    classes: (20, 1),
    bands: (13, 1),
    pages: (50, 1),
    aspect_ratio: (25, 1),
    folder_depth: (9, 1),
    vertices: (200, 2),
    degree: (6, 1),
    points: (5000, 2),
}


def _measure(make: Callable[[Path, int], Job], size: int) -> np.ndarray:
    """The seconds, and the peak of what Python and NumPy allocate."""
    with tempfile.TemporaryDirectory() as folder, imkern.config(cache=False):
        job = make(Path(folder), size)
        tracemalloc.start()
        job()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        start = time.perf_counter()
        job()
        return np.array([time.perf_counter() - start, peak])


def tenfold(arguments: Namespace) -> None:
    print_header("of", "usual size", "the job grows", "time grows", "memory grows")
    for make, (size, power) in USUAL.items():
        _, usual, large = (_measure(make, n) for n in (size, size, 10 * size))
        print_row(make.__name__.replace("_", " "), size, 10**power, *large / usual)


def budget(arguments: Namespace) -> None:
    """Peak memory of `predict --memory 1` on eight PNGs of 100 megapixels, and of summing two sets of 50,000 points."""
    with tempfile.TemporaryDirectory() as folder:
        colours = [np.full((32, 32, 3), level, np.uint8) for level in (0, 200)]
        imkern.ImageClassifier("fast").fit(colours, ["dark", "light"]).save(model := f"{folder}/m")
        Image.fromarray(RNG.integers(256, size=(9, 9, 3), dtype="u1")).resize((10_000, 10_000), 0).save(
            picture := f"{folder}/a.png", compress_level=1
        )
        summing = "import numpy, imkern; imkern.kernels.Summation()(*numpy.ones((2, 1, 50_000, 18)))"
        print_header("job", "seconds", "peak MB")
        print_row(
            "predict", *run_process("-m", "imkern", "predict", model, *[picture] * 8, "--memory", 1, "--no-cache")
        )
        print_row("Summation", *run_process("-c", summing))


if __name__ == "__main__":
    warnings.simplefilter("ignore", imkern.ImkernWarning)
    run_sections(__doc__, tenfold, budget)

"""Many pictures, and many machines. Run it on an idle machine; `dask` needs that extra."""

import csv
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from argparse import Namespace
from pathlib import Path

import datasets
import numpy as np
from common import percent, print_header, print_row, run_sections
from joblib import parallel_config
from PIL import Image

import imkern
from imkern.features import HarrisJets
from imkern.io import find_pictures
from imkern.kernels import Matching


def _crops(corel: datasets.Pictures, sources: np.ndarray, count: int, table: Path) -> np.ndarray:
    """Write a table of random crops, grouped by their photo, and return their labels."""
    rng, chosen = np.random.default_rng(count), np.resize(sources, count)
    with open(table, "w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["path", "label", "group"])
        for index, source in enumerate(chosen):
            photo, name = Image.open(corel.paths[source]), f"{table.stem}-{index}.jpg"
            left, top = (rng.integers(side - 200) for side in photo.size)
            photo.crop((left, top, left + 200, top + 200)).resize((128, 128)).save(table.parent / name, quality=90)
            rows.writerow([name, corel.labels[source], source])
    return corel.labels[chosen]


def _measured(folder: Path, *words: str) -> tuple[float, float]:
    """Seconds and peak gigabytes of one command."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "imkern", *words, "--no-cache"], cwd=folder, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"imkern {' '.join(words)} failed")
    return time.perf_counter() - start, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def landmarks(arguments: Namespace) -> None:
    """The fast preset on crops of Corel photos. The test crops come from photos that training never sees."""
    corel = datasets.read(arguments.data, "corel1k")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        truth = _crops(corel, np.flatnonzero(corel.held_out), 1000, folder / "test.csv")
        for count in (2000, 20000):
            _crops(corel, np.flatnonzero(~corel.held_out), count, folder / f"{count}.csv")
        _crops(corel, np.arange(0, 1000, 100), 20, folder / "warm-up.csv")
        _measured(folder, "train", "warm-up.csv", "-o", "small.imkern", "--preset", "fast")
        print_header("train on", "seconds", "peak GB", "error, %")
        for words in (["2000.csv"], ["2000.csv", "--landmarks", "1000"], ["20000.csv"]):
            cost = _measured(folder, "train", *words, "-o", "model.imkern", "--preset", "fast")
            said = imkern.load(folder / "model.imkern").predict(find_pictures(folder / "test.csv"))
            print_row(" ".join(words), *cost, percent(said != truth))
        print_header("command", "seconds", "peak GB", "of which the index", "its file, GB")
        for table in ("2000.csv", "20000.csv"):
            print_row(f"predict {table}", *_measured(folder, "predict", "small.imkern", table, "-o", "out.csv"), "", "")
            cost = _measured(folder, "index", table, "-o", f"{table}.imkern", "--preset", "fast")
            with zipfile.ZipFile(folder / f"{table}.imkern") as archive:
                sizes = np.sum([(member.file_size, member.compress_size) for member in archive.infolist()], 0)
            print_row(f"index {table}", *cost, *sizes / 1e9)


def dask(arguments: Namespace) -> None:
    """One Gram matrix on two threads, and on a scheduler and two workers that share the same two cores."""
    from distributed import Client

    X = HarrisJets().transform(datasets.read(arguments.data, "corel1k").paths[:600])

    def seconds() -> float:
        start = time.perf_counter()
        Matching()(X)
        return time.perf_counter() - start

    with imkern.config(cache=False, tile=24):
        with parallel_config(n_jobs=2):
            local = np.median([seconds() for _ in range(4)][1:])
        with Client(n_workers=2, threads_per_worker=1, dashboard_address=None), parallel_config(backend="dask"):
            remote = np.median([seconds() for _ in range(4)][1:])
    tiles = 25 * 26 // 2
    print_header("tiles", "seconds on threads", "on Dask", "ms more per tile")
    print_row(tiles, local, remote, 1e3 * (remote - local) / tiles)


if __name__ == "__main__":
    run_sections(__doc__, landmarks, dask)

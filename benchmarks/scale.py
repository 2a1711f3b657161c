"""Many pictures, and many machines. Run it on an idle machine; `dask` needs that extra."""

import csv
import os
import signal
import subprocess
import sys
import tempfile
import time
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
        [sys.executable, "-m", "imkern", *words, "--no-cache"],
        cwd=folder,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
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
        print_header("predict", "seconds", "peak GB")
        for table in ("2000.csv", "20000.csv"):
            print_row(table, *_measured(folder, "predict", "small.imkern", table, "-o", "out.csv"))


def streaming(arguments: Namespace) -> None:
    """How the peak memory grows with the pool, with the fast preset. Both pools are past the limit of exact kernels."""
    corel = datasets.read(arguments.data, "corel1k")
    few, many = 4000, 20000
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for count in (20, few, many):  # the first lets the compiler finish
            _crops(corel, np.arange(1000), count, folder / f"{count}.csv")
        print_header("peak GB", f"{few} pictures", str(many), "KB per further picture")
        for command in ("index", "cluster"):
            _, low, high = (
                _measured(folder, command, f"{count}.csv", "-o", f"{count}.{command}", "--preset", "fast")[1]
                for count in (20, few, many)
            )
            print_row(command, low, high, 1e6 * (high - low) / (many - few))


def evaluation(arguments: Namespace) -> None:
    """Seconds with the default preset on crops of Corel photos. `evaluate` includes its baselines and the probe."""
    corel = datasets.read(arguments.data, "corel1k")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _crops(corel, np.arange(0, 1000, 50), 20, folder / "warm-up.csv")
        _measured(folder, "evaluate", "warm-up.csv")
        print_header("pictures", "train", "evaluate", "ratio", "peak GB of train", "of evaluate")
        for count in (300, 3000):
            _crops(corel, np.random.default_rng(0).permutation(1000), count, folder / "crops.csv")
            train, train_peak = _measured(folder, "train", "crops.csv", "-o", "model.imkern")
            evaluate, peak = _measured(folder, "evaluate", "crops.csv")
            print_row(count, train, evaluate, evaluate / train, train_peak, peak)


def cluster(arguments: Namespace) -> None:
    """A scheduler and two workers in processes of their own, with the default preset. Times are processor times."""
    import psutil
    from distributed import Client

    corel = datasets.read(arguments.data, "corel1k")
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with tempfile.TemporaryDirectory() as name, Client(**settings) as client:
        folder, address = Path(name), client.scheduler.address
        for count in (150, 450):
            _crops(corel, np.random.default_rng(count).permutation(1000), count, folder / f"{count}.csv")
        _measured(folder, "train", "150.csv", "-o", "model.imkern", "--shared", "--scheduler", address)

        def start(*words: str) -> subprocess.Popen:
            command = [sys.executable, "-m", "imkern", *words, "--no-cache", "--scheduler", address]
            return subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)

        def costs(*words: str) -> np.ndarray:
            """Of the client, of the scheduler, which runs in this process, and of the workers."""
            others = [psutil.Process(pid) for pid in (os.getpid(), *client.run(os.getpid).values())]
            before = np.array([sum(process.cpu_times()[:2]) for process in others])
            _, status, usage = os.wait4(start(*words).pid, 0)
            if status:
                raise SystemExit(f"imkern {' '.join(words)} failed")
            scheduler, *workers = [sum(process.cpu_times()[:2]) for process in others] - before
            return np.array([usage.ru_utime + usage.ru_stime, scheduler, sum(workers)])

        print_header("ms for each further picture", "client", "scheduler", "workers", "the client's share, %")
        for title, words in {
            "predict": ["predict", "model.imkern", "{}.csv", "-o", "plain.csv"],
            "predict --shared": ["predict", "model.imkern", "{}.csv", "-o", "shared.csv", "--shared"],
            "index --shared": ["index", "{}.csv", "-o", "{}.index", "--shared"],
        }.items():
            few, many = (costs(*(word.format(count) for word in words)) for count in (150, 450))
            each = (many - few) * 1000 / 300
            print_row(title, *each, 100 * each[0] / each.sum())

        def after_a_while(process: subprocess.Popen) -> subprocess.Popen:
            def n_tasks() -> int:
                return client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)

            before = n_tasks()
            while n_tasks() < before + 10:
                time.sleep(0.1)
            assert process.poll() is None
            return process

        words = "predict", "model.imkern", "450.csv", "-o", "again.csv", "--shared"
        print_header("after", "the same table")
        running = after_a_while(start(*words))
        os.kill(next(iter(client.run(os.getpid).values())), signal.SIGKILL)
        running.wait()
        print_row("a worker is killed", (folder / "again.csv").read_text() == (folder / "shared.csv").read_text())
        (folder / "again.csv").unlink()
        after_a_while(start(*words)).kill()
        start(*words).wait()
        print_row(
            "the client is killed, and started again",
            (folder / "again.csv").read_text() == (folder / "shared.csv").read_text(),
        )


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
    run_sections(__doc__, landmarks, streaming, evaluation, cluster, dask)

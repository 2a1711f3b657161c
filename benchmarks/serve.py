"""What `imkern serve` adds to a prediction, and how it holds up under load. Run it on an idle machine."""

import http.client
import json
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import asdict
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import datasets
import numpy as np
from common import print_header, print_row, run_sections

import imkern

SHOTS = 10
N_PICTURES = 50
ROUNDS = 4  # over the pictures; even, so that each side goes first as often as the other
CLIENTS = 16
SECONDS = 120
MEMORY_SAMPLES = 8


class Served(NamedTuple):
    model: Any  # the same file, loaded in this process
    paths: np.ndarray  # of pictures that it was not trained on
    host: str
    pid: int


@contextmanager
def _serving(arguments: Namespace) -> Iterator[Served]:
    """A server with the default preset and limits, for a classifier of Corel photos."""
    corel = datasets.read(arguments.data, "corel1k")
    train, test = datasets.draw(corel, SHOTS, seed=0)
    paths = np.random.default_rng(0).choice(corel.paths[test], N_PICTURES, replace=False)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "model.imkern"
        imkern.ImageClassifier().fit(corel.paths[train], corel.labels[train]).save(file)
        model = imkern.load(file)
        print(f"The {model.preset_} preset, trained on {len(train)} pictures.")
        command = [sys.executable, "-m", "imkern", "serve", str(file), "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                address = process.stdout.readline().strip()
                if not address:
                    raise SystemExit("imkern serve failed")
                # The server caches nothing, so neither may the calls that it is compared with.
                with imkern.config(cache=False):
                    yield Served(model, paths, urlsplit(address).netloc, process.pid)
            finally:
                process.terminate()


def _request(connection: http.client.HTTPConnection, path: str) -> dict[str, Any]:
    connection.request("POST", "/predict", Path(path).read_bytes())
    return json.load(connection.getresponse())


def _call(model: Any, path: str) -> dict[str, Any]:
    (prediction,) = model.review([path])
    return asdict(prediction) | {"path": None}


def _megabytes(pid: int) -> int:
    kibibytes = int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)]))
    return round(kibibytes * 1024 / 1e6)


def latency(arguments: Namespace) -> None:
    """One request at a time, each beside the same call in this process."""
    with _serving(arguments) as served:
        _call(served.model, served.paths[0])
        connection = http.client.HTTPConnection(served.host)
        ways = {"call": lambda path: _call(served.model, path), "request": lambda path: _request(connection, path)}
        times: dict[str, list[float]] = {name: [] for name in ways}
        for number in range(ROUNDS):
            order = sorted(ways, reverse=number % 2 == 1)
            for path in served.paths:
                for name in order:
                    start = time.perf_counter()
                    answer = ways[name](path)
                    times[name].append(1e3 * (time.perf_counter() - start))
                    if answer["error"]:
                        raise SystemExit(f"{path}: {answer['error']}")
        connection.close()
    print_header("", "call, ms", "request, ms", "ratio")
    for title, summary in (("median", np.median), ("mean", np.mean)):
        call, request = summary(times["call"]), summary(times["request"])
        print_row(title, call, request, request / call)
    print(f"\nThe first request took {times['request'][0]:.0f} ms.")


def _client(served: Served, expected: dict[str, Any], seed: int, end: float) -> list[tuple[str, float]]:
    """The outcome and the milliseconds of each request."""
    results = []
    paths = cycle(np.random.default_rng(seed).permutation(served.paths))
    with closing(http.client.HTTPConnection(served.host)) as connection:
        while (start := time.perf_counter()) < end:
            path = next(paths)
            try:
                answer = _request(connection, path)
            except (OSError, http.client.HTTPException) as error:
                answer = {"error": repr(error)}
                connection.close()  # the next request opens it again
            outcome = "error" if answer["error"] else "same" if answer == expected[path] else "different"
            results.append((outcome, 1e3 * (time.perf_counter() - start)))
    return results


def load(arguments: Namespace) -> None:
    """Clients that each send their next picture as soon as they have an answer."""
    with _serving(arguments) as served, ThreadPoolExecutor(CLIENTS) as pool:
        expected = {path: _call(served.model, path) for path in served.paths}
        print_header("second", "the server's memory, MB")
        print_row(0, _megabytes(served.pid))
        start = time.perf_counter()
        clients = [pool.submit(_client, served, expected, seed, start + SECONDS) for seed in range(CLIENTS)]
        for _ in range(MEMORY_SAMPLES):
            time.sleep(SECONDS / MEMORY_SAMPLES)
            print_row(round(time.perf_counter() - start), _megabytes(served.pid))
        outcomes, times = zip(*(result for client in clients for result in client.result()))
        rate = len(outcomes) / (time.perf_counter() - start)
    counts = Counter(outcomes)
    print_header("clients", "same as predict", "different", "errors", "per second", "median, ms", "slowest, ms")
    print_row(CLIENTS, counts["same"], counts["different"], counts["error"], rate, np.median(times), max(times))


if __name__ == "__main__":
    run_sections(__doc__, latency, load)

"""An inspector that is given defects among its good pictures, with and without dropping the outliers.

The defects that are mixed in come from the development half. `choose` tests on that half, and `measure` on the other.
"""

import warnings
import zlib
from argparse import Namespace
from functools import partial
from itertools import product
from unittest.mock import patch

import inspection
import numpy as np
from common import percent, print_header, print_row, remembered, run_sections

import imkern
from imkern.models.inspection import outliers, training

SETS = (*inspection.SETS, "ball_screws", "toy_figures")
N_PICTURES, N_DEFECTS, N_DRAWS = 20, (0, 1, 2), 4
KEEP_ALL = outliers.Limits(np.inf, np.inf, np.inf)


def _screening(pictures: list[str]) -> list[list]:
    """All that `find_outliers` is told about these pictures."""
    with patch.object(training, "find_outliers", return_value=[]) as finder:
        imkern.ImageInspector("deep").fit(pictures)
    return [scores.tolist() for scores in finder.call_args.args]


def _rejections(task: inspection.Task, pictures: list[str], dropped: list[int]) -> list[bool]:
    with patch.object(training, "find_outliers", return_value=dropped):
        inspector = imkern.ImageInspector("deep").fit(pictures)
    return (inspector.predict(task.paths) == "defect").tolist()


def _errors(arguments: Namespace, name: str, n_defects: int, limits: outliers.Limits, held_out: bool) -> np.ndarray:
    """In %, as the mean of the draws: the good parts rejected, and the defects missed."""
    task, errors = inspection.read(arguments, name), []
    for seed in range(N_DRAWS):
        defects = np.random.default_rng(seed).permutation(task.paths[task.is_defect & ~task.held_out])[:n_defects]
        pictures = task.draw(N_PICTURES - n_defects, seed) + defects.tolist()
        stem = f"contamination-{name}-{n_defects}-{seed}"
        told = remembered(arguments.out / f"{stem}.json", partial(_screening, pictures))
        with patch.object(outliers, "LIMITS", limits):
            dropped = sorted(outliers.find_outliers(*map(np.array, told)))
        file = arguments.out / f"{stem}-{zlib.crc32(bytes(dropped))}.json"
        is_rejected = np.array(remembered(file, partial(_rejections, task, pictures, dropped)))
        is_tested = (task.held_out == held_out) & ~np.isin(task.paths, defects)
        errors.append(
            [percent(is_rejected[is_tested & ~task.is_defect]), percent(~is_rejected[is_tested & task.is_defect])]
        )
    return np.mean(errors, axis=0)


def _cell(errors: np.ndarray) -> str:
    return "{:.1f} / {:.1f}".format(*errors)


def choose(arguments: Namespace) -> None:
    """% rejected / % missed, as the mean of the sets, on the development halves."""
    print_header("limits", *(f"{n} defects of {N_PICTURES}" for n in N_DEFECTS))
    grid = [outliers.Limits(*values) for values in product((0.3, 0.5), (3.0, 4.0, 5.0, 6.0), (20.0,))]
    for limits in (KEEP_ALL, *grid):
        means = [np.mean([_errors(arguments, name, n, limits, False) for name in SETS], axis=0) for n in N_DEFECTS]
        print_row(tuple(limits), *map(_cell, means))


def measure(arguments: Namespace) -> None:
    """% rejected / % missed, on the held-out halves."""
    columns = list(product(N_DEFECTS, (KEEP_ALL, outliers.LIMITS)))
    print_header("set", *(f"{n} defects, {'all kept' if limits is KEEP_ALL else 'default'}" for n, limits in columns))
    rows = []
    for name in SETS:
        rows.append([_errors(arguments, name, n, limits, True) for n, limits in columns])
        print_row(name, *map(_cell, rows[-1]))
    print_row("mean", *map(_cell, np.mean(rows, axis=0)))


if __name__ == "__main__":
    warnings.simplefilter("ignore", imkern.ImkernWarning)
    run_sections(__doc__, choose, measure)

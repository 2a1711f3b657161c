"""The evaluation report, the contact sheets and the map, each one HTML file that needs nothing else."""

import base64
import os
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from imkern.evaluation import Evaluation
from imkern.evaluation.inspection import Case
from imkern.evaluation.mistakes import Mistake
from imkern.evaluation.overview import Overview
from imkern.models.inspection.trained import DEFECT, GOOD
from imkern.models.layout import Layout
from imkern.report.figures import rendered
from imkern.report.pictures import plot_explanation
from imkern.runtime.errors import recording_warnings
from imkern.runtime.files import PathLike, replacing, require_writable

N_MISTAKES, N_SUSPECTS = 6, 24  # a few screenfuls
N_PER_SHEET, MOST_THUMBNAILS = 48, 2000  # keeps a page of contact sheets under 20 MB


def _write(path: PathLike, template: str, **context: Any) -> None:
    require_writable(path)
    pages = Environment(loader=PackageLoader("imkern.report"), autoescape=True, undefined=StrictUndefined)
    pages.filters["jpeg"] = lambda data: f"data:image/jpeg;base64,{base64.b64encode(data).decode()}"
    pages.filters["percent"] = lambda share: f"{share:.1%}"
    pages.filters["file"] = os.path.basename
    with replacing(path) as file:
        file.write(pages.get_template(template).render(**context).encode(errors="replace"))


def write_report(evaluation: Evaluation, path: PathLike) -> None:
    """Write a page with the verdict, what to do next, the misses of each class, and then the details.

    Parameters
    ----------
    evaluation : Evaluation
        From :func:`imkern.evaluate`.
    path : str or path
        The HTML file to write. It needs no other file.

    See Also
    --------
    plot_explanation : Draws each mistake.
    """
    summary, mistakes = evaluation.summary, evaluation._mistakes
    with recording_warnings() as warned:  # drawing may add some
        if "auroc" in summary:
            template, parts = "inspection.html", {"sections": _inspection_sections(mistakes)}
        else:
            template, parts = "report.html", _report_parts(summary, mistakes)
    _write(path, template, s=summary | {"warnings": dict.fromkeys([*summary["warnings"], *warned])}, **parts)


def _report_parts(summary: dict[str, Any], mistakes: list[Mistake]) -> dict[str, Any]:
    thumbnails = {mistake.name: mistake.thumbnail for mistake in mistakes}
    return {
        "classify": "accuracy" in summary,
        "suspects": [(entry, thumbnails[entry["path"]]) for entry in summary.get("suspect_labels", [])[:N_SUSPECTS]],
        "mistakes": [(mistake, _drawn(mistake)) for mistake in mistakes[:N_MISTAKES]],
        "misses": _misses(summary, mistakes),
        "curve": _curve(summary),
    }


class _Misses(NamedTuple):
    label: Any
    share: float
    highest_share: float  # that the test leaves plausible
    mistakes: list[Mistake]


def _misses(summary: dict[str, Any], mistakes: list[Mistake]) -> list[_Misses]:
    """Per tested class, the most missed first."""
    rows = []
    for label, recall in summary.get("recall", {}).items():
        own = [mistake for mistake in mistakes if mistake.label == label]
        rows.append(_Misses(label, 1 - recall, 1 - summary["recall_intervals"][label][0], own))
    return sorted(rows, key=lambda row: -row.share)


def _curve(summary: dict[str, Any]) -> list[dict[str, Any]]:
    """The errors along the learning curve, each also as a share of the widest."""
    points = []
    for point in summary.get("learning_curve", ()):
        low, high = point["interval"]
        errors = (
            (1 - point["accuracy"], 1 - high, 1 - low)
            if "accuracy" in point
            else (point["mean_absolute_error"], low, high)
        )
        points.append(dict(zip(("error", "low", "high"), errors), n_labels=point["n_labels"]))
    widest = max((point["high"] for point in points), default=0) or 1
    return [point | {"width": point["error"] / widest} for point in points]


def _inspection_sections(cases: list[Case]) -> dict[str, list[tuple[Case, bytes]]]:
    def drawn(label: str) -> list[tuple[Case, bytes]]:
        worst = [case for case in cases if case.said.label == label][:N_MISTAKES]
        return [(case, rendered(plot_explanation(case.model.explain(case.picture)), "jpeg")) for case in worst]

    return {"The worst misses": drawn(GOOD), "The worst false rejects": drawn(DEFECT)}


def _drawn(mistake: Mistake) -> bytes:
    why = mistake.explain()
    return rendered(plot_explanation(why), "jpeg") if why else mistake.thumbnail


def write_overview(overview: Overview, path: PathLike) -> None:
    each = max(2, min(N_PER_SHEET, MOST_THUMBNAILS // len(overview.by_class)))
    sheets = {label: paths[:: -(-len(paths) // each) or 1] for label, paths in overview.by_class.items()}
    _write(path, "overview.html", s=overview.summary, sheets=sheets, thumbnails=overview.thumbnails)


def write_map(layout: Layout, path: PathLike) -> None:
    """Write a page with the thumbnails at their places, with zoom and hover.

    Parameters
    ----------
    layout : Layout
        From :func:`imkern.lay_out`.
    path : str or path
        The HTML file to write. It needs no other file.

    See Also
    --------
    imkern.cluster : Groups the same coordinates.
    """
    shown = np.flatnonzero(~np.isnan(layout.points[:, 0]))
    points = layout.points[shown] - layout.points[shown].min(0)
    spans = points.max(0)
    places = np.where(spans > 1e-9, points / np.maximum(spans, 1e-9), 0.5).round(5).tolist()
    _write(path, "map.html", items=[(layout.names[i], layout.thumbnails[i], *xy) for i, xy in zip(shown, places)])

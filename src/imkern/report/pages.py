"""The evaluation report and the map, each one HTML file that needs nothing else."""

import base64
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from imkern.models.discovery import Layout
from imkern.models.evaluation import Evaluation
from imkern.report.figures import rendered
from imkern.report.pictures import plot_explanation
from imkern.runtime.files import PathLike, replacing, require_writable

N_MISTAKES, N_SUSPECTS = 6, 24


def _write(path: PathLike, template: str, **context: Any) -> None:
    require_writable(path)
    pages = Environment(loader=PackageLoader("imkern.report"), autoescape=True, undefined=StrictUndefined)
    pages.filters["jpeg"] = lambda data: f"data:image/jpeg;base64,{base64.b64encode(data).decode()}"
    pages.filters["percent"] = lambda share: f"{share:.1%}"
    with replacing(path) as file:
        file.write(pages.get_template(template).render(**context).encode(errors="replace"))


def write_report(evaluation: Evaluation, path: PathLike) -> None:
    """The verdict, baselines, confusions, kernels, suspect labels, and the worst mistakes explained."""
    summary, mistakes = evaluation.summary, evaluation._mistakes
    thumbnails = evaluation._channels.at("likeness/thumbnail")
    by_name = {mistake.name: thumbnails[mistake.picture] for mistake in mistakes}
    suspects = [(entry, by_name[entry["path"]]) for entry in summary.get("suspect_labels", [])[:N_SUSPECTS]]
    explained = [(m, rendered(plot_explanation(evaluation._explain(m)), "jpeg")) for m in mistakes[:N_MISTAKES]]
    _write(path, "report.html", s=summary, classify="accuracy" in summary, suspects=suspects, mistakes=explained)


def write_map(layout: Layout, path: PathLike) -> None:
    """The thumbnails at their places, with zoom and hover."""
    shown = np.flatnonzero(~np.isnan(layout.points[:, 0]))
    points = layout.points[shown] - layout.points[shown].min(0)
    spans = points.max(0)
    places = np.where(spans > 1e-9, points / np.maximum(spans, 1e-9), 0.5).round(5).tolist()
    _write(path, "map.html", items=[(layout.names[i], layout.thumbnails[i], *xy) for i, xy in zip(shown, places)])

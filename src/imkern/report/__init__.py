"""Plots on Matplotlib axes, and self-contained HTML pages."""

from imkern.report.charts import plot_kernel_weights, plot_spectrum, plot_sweep
from imkern.report.pages import write_map, write_report
from imkern.report.pictures import plot_explanation, plot_graph, plot_heat, plot_points, plot_segmentation

__all__ = [
    "plot_explanation",
    "plot_graph",
    "plot_heat",
    "plot_kernel_weights",
    "plot_points",
    "plot_segmentation",
    "plot_spectrum",
    "plot_sweep",
    "write_map",
    "write_report",
]

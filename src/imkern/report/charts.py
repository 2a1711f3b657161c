"""Charts of kernel weights and of definiteness. Each draws on ``ax``, or on a new figure, and returns the axes."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from imkern.mercer import Diagnosis, Sweep
from imkern.report.figures import axes_or_new, literal, new_figure


def plot_kernel_weights(weights: Mapping[str, float], *, ax: Axes | None = None) -> Axes:
    """A bar for each kernel that has weight, from ``kernel_weights_`` or an MKL's ``weights_``."""
    ax, used = axes_or_new(ax), sorted((weight, name) for name, weight in weights.items() if weight > 0)
    ax.barh([literal(name) for _, name in used], [weight for weight, _ in used])
    ax.set_xlabel("weight")
    return ax


def plot_spectrum(diagnosis: Diagnosis, *, label: str | None = None, ax: Axes | None = None) -> Axes:
    """The eigenvalues by rank, on a scale that shows the small negative ones."""
    ax, values = axes_or_new(ax), diagnosis.eigenvalues
    ax.plot(np.arange(1, len(values) + 1), values, label=label and literal(label))
    ax.axhline(0, color="black", linewidth=0.6)
    ax.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(np.abs(values).max() or 1) - 3))
    ax.set(xlabel="rank", ylabel="eigenvalue")
    ax.autoscale()
    if label:
        ax.legend()
    return ax


def plot_sweep(sweep: Sweep, *, ax: Axes | None = None) -> Axes:
    """The validation error and the negative mass against σ. The indefinite widths are crossed."""
    ax, masses = axes_or_new(ax), np.array([100 * found.negative_mass for found in sweep.diagnoses])
    if sweep.errors is not None:
        ax.plot(sweep.sigmas, 100 * sweep.errors, "o-", label="validation error")
    ax.plot(sweep.sigmas, masses, ".-", color="C3", label="negative share of the spectrum")
    if masses.any():
        ax.plot(sweep.sigmas[masses > 0], masses[masses > 0], "x", color="C3", markersize=9, label="indefinite")
    ax.set(xscale="log", xlabel="σ", ylabel="%")
    ax.legend()
    return ax


def diagnosis_sheet(diagnosis: Diagnosis, sweep: Sweep | None) -> Figure:
    figure = new_figure(11 if sweep else 5.5, 4)
    plot_spectrum(diagnosis, ax=figure.add_subplot(1, 2 if sweep else 1, 1))
    if sweep:
        plot_sweep(sweep, ax=figure.add_subplot(1, 2, 2))
    return figure

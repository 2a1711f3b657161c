"""Charts of kernel weights and of definiteness. Each draws on ``ax``, or on a new figure, and returns the axes."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from imkern.mercer import Diagnosis, Sweep
from imkern.report.figures import axes_or_new, new_figure
from imkern.report.fonts import literal, with_fonts


def plot_kernel_weights(weights: Mapping[str, float], *, ax: Axes | None = None) -> Axes:
    """Draw a bar for each kernel that has weight.

    Parameters
    ----------
    weights : mapping of str to float
        A model's ``kernel_weights_``, or an MKL's ``weights_``.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default on a new figure, which is ``ax.figure`` of the result.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    See Also
    --------
    imkern.learn.MKLClassifier : Learns such weights.
    """
    ax = axes_or_new(ax)
    used = sorted((weight, name) for name, weight in weights.items() if weight > 0)
    ax.barh(range(len(used)), [weight for weight, _ in used])
    ax.set_yticks(range(len(used)), [literal(name) for _, name in used])
    ax.set_xlabel("weight")
    return with_fonts(ax)


def plot_spectrum(diagnosis: Diagnosis, *, label: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw the eigenvalues by rank, on a scale that shows the small negative ones.

    Parameters
    ----------
    diagnosis : Diagnosis
        The diagnosis of a Gram matrix.
    label : str, default=None
        The curve's title in the legend. By default there is no legend.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default on a new figure, which is ``ax.figure`` of the result.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    See Also
    --------
    imkern.mercer.diagnose : Makes the diagnosis.
    """
    ax = axes_or_new(ax)
    values = diagnosis.eigenvalues
    ax.plot(np.arange(1, len(values) + 1), values, label=label and literal(label))
    ax.axhline(0, color="black", linewidth=0.6)
    largest = np.abs(values).max() or 1
    ax.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(largest) - 3))  # linear from three decades down
    ax.set(xlabel="rank", ylabel="eigenvalue")
    ax.autoscale()
    if label:
        with_fonts(ax.legend())
    return ax


def plot_sweep(sweep: Sweep, *, ax: Axes | None = None) -> Axes:
    """Draw the validation error and the negative mass against σ. The indefinite widths are crossed.

    Parameters
    ----------
    sweep : Sweep
        A sweep, with or without errors.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default on a new figure, which is ``ax.figure`` of the result.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    See Also
    --------
    imkern.mercer.sweep_sigma : Makes the sweep.
    """
    ax = axes_or_new(ax)
    masses = np.array([100 * found.negative_mass for found in sweep.diagnoses])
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

"""Figures of the networks' losses during training."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
import pandas as pd
from bokeh.models import BasicTicker, HoverTool, PrintfTickFormatter
from bokeh.plotting import figure

from localcast.core.array_utils import FloatArray
from localcast.reporting.plots.figure_style import (
    BLUE,
    GREEN,
    ORANGE,
    VERMILION,
    add_legend,
    create_figure,
)


def plot_loss_by_update(losses: Sequence[FloatArray]) -> figure:
    """Plot each network's training loss, as a centered moving average over 1/8 of its updates."""
    plot = create_figure("Loss", height=200)
    for network_losses, color in zip(losses, cycle((BLUE, VERMILION, GREEN, ORANGE))):
        series = pd.Series(network_losses).dropna()
        smoothed = series.rolling(max(len(series) // 8, 1), center=True).mean()
        plot.line(smoothed.index.to_numpy() + 1, smoothed.to_numpy(), color=color, line_width=1.5)
    plot.xaxis.axis_label = "Update"
    return plot


def plot_metric_by_epoch(
    metric_label: str,
    training_curves: Sequence[FloatArray],
    validation_curves: Sequence[FloatArray],
) -> figure:
    """Plot one metric of each network after each epoch, on a logarithmic axis."""
    plot, renderers = create_figure(metric_label, height=240, y_axis_type="log"), {}
    for label, curves, color in (
        ("Training", training_curves, BLUE),
        ("Validation", validation_curves, ORANGE),
    ):
        epochs = [np.arange(1, len(curve) + 1) for curve in curves]
        style = {"color": color, "alpha": 0.9 if len(curves) < 5 else 0.4}
        renderers[label] = plot.multi_line(epochs, list(curves), line_width=2, **style)
        markers = plot.scatter(np.concatenate(epochs), np.concatenate(curves), size=3, **style)
        tooltips = [("Epoch", "@x"), (label, "@y{0.00000}")]
        plot.add_tools(HoverTool(renderers=[markers], tooltips=tooltips))
    plot.xaxis.axis_label, plot.xaxis.ticker = "Epoch", BasicTicker(min_interval=1)
    plot.yaxis.formatter = PrintfTickFormatter(format="%.2g")
    return add_legend(plot, renderers)

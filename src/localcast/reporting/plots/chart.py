"""The object that the `plot` methods return. This module imports no model code."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any

from bokeh.layouts import column
from bokeh.plotting import figure

from localcast.core.errors import InputError
from localcast.core.formatting import format_list
from localcast.io.atomic_write import write_atomically
from localcast.reporting.plots.embedding import render_standalone_page


@dataclass(frozen=True, repr=False)
class Chart:
    """A titled Bokeh layout, which a notebook displays without network access or setup."""

    title: str
    figure: Any
    """The Bokeh layout, which may be modified or embedded."""
    height: int
    """The layout's height in pixels."""

    def to_html(self) -> str:
        """Return a standalone HTML page."""
        return render_standalone_page("chart.html", title=self.title, figure=self.figure)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a standalone HTML page to `path`."""
        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise InputError(f"A chart is saved as HTML, so `path` must end in .html, got {path}.")
        with write_atomically(Path(path)) as temporary_path:
            temporary_path.write_text(self.to_html(), "utf-8")

    def _repr_html_(self) -> str:
        style = f"width: 100%; height: {self.height + 50}px; border: 0"
        return f'<iframe style="{style}" srcdoc="{escape(self.to_html())}"></iframe>'

    def __repr__(self) -> str:
        return f'<Chart of {self.title}. Outside a notebook, use .save("chart.html")>'


def stack_figures(title: str, plots: list[figure]) -> Chart:
    """Return a chart with `plots` in one column."""
    height = sum(plot.height for plot in plots)
    return Chart(title, column(*plots, sizing_mode="stretch_width"), height)


def resolve_plot_site(sites: Sequence[str], site: str | None) -> str:
    """Return `site` after checking that it is one of `sites`, or the first site if it is None."""
    if site is not None and site not in sites:
        choices = format_list(list(sites))
        raise InputError(f"There is no site {site!r} to plot. Choose from {choices}.")
    return sites[0] if site is None else site

"""Embeds Bokeh figures in a template, giving a standalone page that needs no network access."""

from typing import Any

from bokeh.document import Document
from bokeh.embed import components
from bokeh.resources import Resources
from markupsafe import Markup

from localcast import __version__
from localcast.reporting.templating import TEMPLATE_ENVIRONMENT

SCRIPTS_PLACEHOLDER = "<!-- chart scripts -->"
CHART_PLACEHOLDER = "<!-- chart {} -->"


def render_standalone_page(template_name: str, **context: Any) -> str:
    """Render a template, which positions each figure by calling `embed_chart(figure)`."""
    plots: list[Any] = []

    def embed_chart(plot: Any) -> Markup:
        plots.append(plot)
        return Markup(CHART_PLACEHOLDER.format(len(plots)))

    html = TEMPLATE_ENVIRONMENT.get_template(template_name).render(
        embed_chart=embed_chart, scripts=Markup(SCRIPTS_PLACEHOLDER), version=__version__, **context
    )
    # Without `freeze`, as in `components`, the document traverses all its models for each new root.
    document = Document()
    with document.models.freeze():
        for plot in plots:
            if plot.document is None:
                document.add_root(plot)
    script, divs = components(plots)
    for number, div in enumerate(divs, 1):
        html = html.replace(CHART_PLACEHOLDER.format(number), div)
    bokeh_script = Resources("inline", components=["bokeh"], log_level="warn").render_js()
    return html.replace(SCRIPTS_PLACEHOLDER, bokeh_script + script)

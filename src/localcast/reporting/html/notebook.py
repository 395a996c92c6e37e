"""The HTML representation of results in a notebook."""

from collections.abc import Iterable

from localcast.reporting.templating import TEMPLATE_ENVIRONMENT
from localcast.reporting.text.terminal import OutputSection


def render_html_sections(sections: Iterable[OutputSection]) -> str:
    """Render `sections` as an HTML fragment that inherits the notebook's style."""
    return TEMPLATE_ENVIRONMENT.get_template("notebook.html").render(sections=sections)

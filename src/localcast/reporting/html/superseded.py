"""Marks a run's report as superseded by an update's."""

from localcast.reporting.templating import TEMPLATE_ENVIRONMENT


def mark_superseded(page: str, current_url: str) -> str:
    """Return `page` with a notice that links to `current_url`.

    `page` is stored HTML, which any release may have written. The notice goes into the sticky
    navigation bar, so that it is visible at every anchor.
    """
    notice = TEMPLATE_ENVIRONMENT.get_template("superseded.html").render(current_url=current_url)
    page = page.replace("<title>", "<title>Superseded: ", 1).replace("<nav>", f"<nav>{notice}", 1)
    for unit in ("days", "hours"):
        page = page.replace(f"<h2>The {unit} ahead", "<h2>The superseded forecast", 1)
    return page.replace('<a href="#ahead">Ahead</a>', '<a href="#ahead">Forecast</a>', 1)

"""The Jinja environment for the `templates` directory beside this module."""

from jinja2 import Environment, PackageLoader, StrictUndefined

# Site names and other user-supplied text reach the templates, so autoescaping must stay enabled.
TEMPLATE_ENVIRONMENT = Environment(
    loader=PackageLoader(__name__.rpartition(".")[0]),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)

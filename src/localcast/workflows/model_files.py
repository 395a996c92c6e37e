"""Saving and loading a model, with the parts of both that need English text."""

from pathlib import Path

from localcast.inference.model_artifact import ModelArtifact
from localcast.io.atomic_write import write_atomically
from localcast.reporting.messages.renderer import format_diagnostics
from localcast.reporting.messages.style import PYTHON_STYLE
from localcast.reporting.model_card import format_model_card
from localcast.storage.model_directory import make_damaged_model_error, read_model, write_model


def save_model(artifact: ModelArtifact, directory: Path) -> None:
    """Write the model `directory` atomically."""
    with write_atomically(directory) as staging_directory:
        write_model(artifact, format_model_card(artifact), staging_directory)


def load_model(directory: Path) -> ModelArtifact:
    """Read the model in `directory`, and check that its stored diagnostics have messages."""
    artifact = read_model(directory)
    try:
        format_diagnostics(artifact.diagnostics, PYTHON_STYLE)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise make_damaged_model_error(directory, error) from error
    return artifact

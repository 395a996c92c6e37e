"""The model directory: versioned JSON, safetensors and a card. Loading runs no stored code."""

import hashlib
import json
from pathlib import Path

import numpy as np
import safetensors.numpy

from localcast.core.errors import InputError, make_permission_error, make_version_error
from localcast.core.options import Option
from localcast.core.schema import Arrays, serialize
from localcast.inference.model_artifact import ModelArtifact
from localcast.models.registry import UnregisteredModelError
from localcast.storage.migrations import FORMAT_VERSION, migrate
from localcast.storage.schema import deserialize_artifact
from localcast.storage.settings_file import format_settings_file

METADATA_FILENAME = "model.json"
WEIGHTS_FILENAME = "model.safetensors"
MODEL_CARD_FILENAME = "README.md"
SETTINGS_FILENAME = "settings.toml"
FOREIGN_FORMATS_BY_SUFFIX = {
    **dict.fromkeys([".keras", ".h5", ".hdf5"], "a Keras model"),
    **dict.fromkeys([".pt", ".pth", ".ckpt", ".bin"], "a PyTorch checkpoint"),
    ".onnx": "an ONNX model",
    **dict.fromkeys([".pb", ".tflite"], "a TensorFlow model"),
}
MAX_CAUSE_LENGTH = 300


def write_model(artifact: ModelArtifact, model_card: str, directory: Path) -> None:
    """Create `directory`, and write `artifact` and the Markdown `model_card` into it."""
    arrays: Arrays = {}
    content = serialize(artifact, arrays)
    weights = safetensors.numpy.save(
        {key: np.ascontiguousarray(array) for key, array in arrays.items()}
    )
    header = {"format_version": FORMAT_VERSION, "weights_sha256": _compute_checksum(weights)}
    directory.mkdir()
    (directory / WEIGHTS_FILENAME).write_bytes(weights)
    texts = {
        METADATA_FILENAME: json.dumps(header | content, indent=1) + "\n",
        MODEL_CARD_FILENAME: model_card,
        SETTINGS_FILENAME: format_settings_file(artifact.settings),
    }
    for filename, text in texts.items():
        (directory / filename).write_text(text, "utf-8")


def read_model(directory: Path) -> ModelArtifact:
    """Load and validate the model in `directory`, or in its subdirectory `model`."""
    try:
        return _read_model_files(_find_model_directory(directory))
    except PermissionError as error:
        raise make_permission_error(f"the model in {directory}") from error


def make_not_a_model_error(location: str, filenames: list[str]) -> InputError:
    """Return the error for a `location` without a model, naming a recognized foreign format."""
    for filename in sorted(filenames):
        if description := FOREIGN_FORMATS_BY_SUFFIX.get(Path(filename).suffix.lower()):
            return InputError(
                f"{location} is not a localcast model: {filename} is {description}, which "
                "localcast cannot open. Train a model on your data; ",
                Option("preset"),
                " has some published designs.",
            )
    return InputError(
        f"{location} is not a localcast model: there is no {METADATA_FILENAME} in it. Give the "
        "directory that `localcast train` or `localcast run` wrote."
    )


def make_damaged_model_error(directory: Path, cause: Exception) -> InputError:
    """Return the error for a model whose files are inconsistent."""
    description = f"{type(cause).__name__}: {str(cause)[:MAX_CAUSE_LENGTH]}"
    return InputError(
        f"The model in {directory} is damaged ({description}). Restore it from a copy, or train it "
        "again."
    )


def _find_model_directory(directory: Path) -> Path:
    for candidate in (directory / "model", directory):
        if (candidate / METADATA_FILENAME).is_file():
            return candidate
    paths = directory.iterdir() if directory.is_dir() else [directory]
    raise make_not_a_model_error(str(directory), [path.name for path in paths])


def _read_model_files(directory: Path) -> ModelArtifact:
    try:
        content = json.loads((directory / METADATA_FILENAME).read_bytes())
        if isinstance(content, dict) and "format_version" not in content:
            raise ValueError(f"its {METADATA_FILENAME} seems to be another program's")
        version = content.pop("format_version")
        if version <= FORMAT_VERSION:
            weights = (directory / WEIGHTS_FILENAME).read_bytes()
            if _compute_checksum(weights) != content.pop("weights_sha256"):
                raise ValueError(f"{WEIGHTS_FILENAME} does not match its checksum")
            arrays = safetensors.numpy.load(weights)
            migrate(content, arrays, version)
            return deserialize_artifact(content, arrays)
    except (PermissionError, MemoryError):
        raise
    except UnregisteredModelError as error:
        raise InputError(
            f"The model in {directory} has the type {str(error)[:MAX_CAUSE_LENGTH]!r}, which is "
            "not registered. Import the module that registers it first, or upgrade localcast."
        ) from None
    # Migrations run before validation, so an edited file can fail in them with any exception.
    except Exception as error:
        raise make_damaged_model_error(directory, error) from error
    raise make_version_error(f"The model in {directory}", version, FORMAT_VERSION)


def _compute_checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()

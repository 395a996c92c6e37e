"""The model classes, by the type tag under which they are selected and stored."""

from typing import Any

from localcast.core.config import Settings, validate_choice
from localcast.core.errors import InputError
from localcast.core.options import Option
from localcast.core.schema import Arrays, CustomField, deserialize
from localcast.models.base import ForecastModel
from localcast.models.residual_rnn.schema import ResidualRNNModelSchema
from localcast.models.ridge.schema import RidgeModelSchema
from localcast.models.schema import (
    ClimatologyModelSchema,
    DampedPersistenceModelSchema,
    ModelSchema,
)
from localcast.models.window_rnn.schema import WindowRNNModelSchema

MODEL_SCHEMAS: dict[str, type[ModelSchema]] = {}


def register_model(schema: type[ModelSchema]) -> None:
    """Make `schema.runtime_type` available as the `model_type` that is the schema's `tag`."""
    tag = schema.__struct_config__.tag
    if not isinstance(tag, str):
        raise TypeError(f"{schema.__name__} has the tag {tag!r}, expected a string.")
    if MODEL_SCHEMAS.setdefault(tag, schema) is not schema:
        raise ValueError(f"The tag {tag!r} belongs to {MODEL_SCHEMAS[tag].__name__}.")


def get_model_class(settings: Settings) -> type[ForecastModel]:
    """Return the class that `settings.model_type` selects, or else the preset's."""
    preset_type = settings.preset_config.model_type
    model_type = settings.model_type or preset_type
    validate_choice("model_type", model_type, tuple(MODEL_SCHEMAS))
    if settings.preset and model_type != preset_type:
        raise InputError(
            f"The {settings.preset} preset is a {preset_type} model. Leave out ",
            Option("model_type"),
            " or ",
            Option("preset"),
            ".",
        )
    return MODEL_SCHEMAS[model_type].runtime_type


class RegisteredModelField(CustomField):
    """A stored model, in the registered schema that its `type` tag names."""

    def decode(self, content: Any, arrays: Arrays) -> Any:
        tag = content.get("type") if isinstance(content, dict) else None
        if not isinstance(tag, str):
            raise ValueError("A model has no `type` tag")
        if tag not in MODEL_SCHEMAS:
            raise UnregisteredModelError(tag)
        return deserialize(MODEL_SCHEMAS[tag], content, arrays)


class UnregisteredModelError(LookupError):
    """A stored model has a type tag, the only argument, that is not in `MODEL_SCHEMAS`."""


register_model(ResidualRNNModelSchema)
register_model(WindowRNNModelSchema)
register_model(RidgeModelSchema)
register_model(DampedPersistenceModelSchema)
register_model(ClimatologyModelSchema)

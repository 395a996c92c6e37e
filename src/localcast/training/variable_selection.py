"""Selection of a model's targets, covariates, time step and horizon."""

from collections.abc import Iterator, Mapping

import pandas as pd

from localcast.core.config import Settings
from localcast.core.diagnostics import Diagnostic
from localcast.core.errors import DiagnosticError, InputError
from localcast.core.options import Option
from localcast.core.time_steps import format_step, format_step_option
from localcast.core.variables import DAY, VARIABLES
from localcast.data.observations import ObservationDataset
from localcast.data.observed_times import get_observed_times
from localcast.features.calendar import count_steps
from localcast.features.loading import MIN_VALID_VALUES
from localcast.features.task import ForecastTask

DEFAULT_TARGETS = ("tmax", "tmin", "temp", "precip")
DISCONTINUED_AFTER = 366 * DAY
"""A variable is discontinued if it ends this long before the last of `DEFAULT_TARGETS` does."""

VariableNames = tuple[str, ...]


def resample_for_preset(observations: ObservationDataset, settings: Settings) -> ObservationDataset:
    """Resample `observations` to the preset's time step, unless the user set `step`."""
    if settings.preset_config.step is None or observations.read_options.step:
        return observations
    preset_step = pd.Timedelta(settings.preset_config.step)
    if preset_step == observations.step:
        return observations
    if preset_step % observations.step:
        raise InputError(
            f"The {settings.preset} preset needs a value every {format_step(preset_step)}, "
            f"but the data has one every {format_step(observations.step)}. Give finer "
            "data, leave out ",
            Option("preset"),
            ", or run its network at the data's time step with ",
            Option("step", format_step_option(observations.step)),
            ".",
        )
    return observations.resample_to_step(preset_step)


def resolve_variable_names(
    requested_names: VariableNames | None, observations: ObservationDataset
) -> VariableNames | None:
    """Match `requested_names` to the variables in the data, ignoring case and punctuation."""
    if requested_names is None:
        return None
    names_by_key = {_make_lookup_key(name): name for name in observations.variables}
    for name in requested_names:
        if _make_lookup_key(name) not in names_by_key:
            raise InputError(
                f"The data has no variable {name!r}. It has {', '.join(observations.variables)}. "
                "Choose among those, or say which column is meant with ",
                Option("columns", {"name in file": "variable"}),
                ".",
            )
    return tuple(dict.fromkeys(names_by_key[_make_lookup_key(name)] for name in requested_names))


def select_forecast_task(
    observations: ObservationDataset,
    value_counts: pd.DataFrame,
    cutoff: pd.Timestamp,
    settings: Settings,
) -> tuple[ForecastTask, list[Diagnostic]]:
    """Return the forecast task, and a diagnostic for each default target that it excludes.

    Args:
        observations: The observations through the end of validation.
        value_counts: The number of valid values through `cutoff`, by site and variable.
        cutoff: The last time that `value_counts` covers.
        settings: Its `targets`, `inputs` and `horizon` override the defaults.
    """
    step, preset = observations.step, settings.preset_config
    requested_names = (*(settings.targets or ()), *(settings.inputs or ()))
    sparse_names = value_counts.columns[value_counts.max() < MIN_VALID_VALUES]
    too_few_values = Diagnostic(
        "variable_too_few_values", min_value_count=MIN_VALID_VALUES, cutoff=cutoff, step=step
    )
    exclusion_reasons = dict.fromkeys(sparse_names, too_few_values)
    exclusion_reasons |= observations.find_unusable_variables()
    candidates = [name for name in VARIABLES if name not in exclusion_reasons]
    exclusion_reasons |= {
        name: Diagnostic("variable_discontinued", last_observation_time=last_time, step=step)
        for name, last_time in _find_discontinued_variables(observations, candidates).items()
        if name not in requested_names
    }
    for name in requested_names:
        if name in exclusion_reasons:
            reason = exclusion_reasons[name]
            raise DiagnosticError(f"{name} cannot be used. ", reason, " Leave it out.")
    usable_names = tuple(
        name for name in VARIABLES if name in value_counts and name not in exclusion_reasons
    )

    def select_preset_variables(
        requirements: tuple[VariableNames, ...], option_name: str
    ) -> VariableNames:
        """Return the first usable variable of each group of alternatives in `requirements`."""
        for alternatives in requirements:
            if not set(alternatives) & set(usable_names):
                raise DiagnosticError(
                    f"The {settings.preset} preset needs {' or '.join(alternatives)}, and the data "
                    "has no usable record of that.",
                    *_list_reasons(alternatives, exclusion_reasons),
                    f" Usable variables: {', '.join(usable_names) or 'none'}. Choose with ",
                    Option(option_name),
                    ", or leave out ",
                    Option("preset"),
                    ".",
                )
        return tuple(
            next(name for name in alternatives if name in usable_names)
            for alternatives in requirements
        )

    targets, inputs, diagnostics = settings.targets, settings.inputs, []
    if not targets and preset.targets:
        targets = select_preset_variables(preset.targets, "targets")
    elif not targets:
        targets = _select_default_targets(observations.variables, usable_names, exclusion_reasons)
        diagnostics = [
            Diagnostic("target_unusable", variable=name, reason=reason, cutoff=cutoff, step=step)
            for name, reason in exclusion_reasons.items()
            if name in DEFAULT_TARGETS and _has_reported_values(observations, name)
        ]
    if inputs is None and settings.mode != "siso":
        inputs = usable_names
        if preset.inputs is not None:
            inputs = select_preset_variables(preset.inputs, "inputs")
    covariates = tuple(name for name in inputs or () if name not in targets)
    if covariates and settings.mode == "siso":
        raise InputError(
            "SISO forecasts each target from its own history alone, so it cannot read "
            f"{', '.join(covariates)}. Give ",
            Option("mode", "mimo"),
            ", or leave out ",
            Option("inputs"),
            ".",
        )
    horizon = settings.horizon or count_steps(7 if step >= DAY else 1, step)
    return ForecastTask(targets, covariates, step, int(horizon)), diagnostics


def _make_lookup_key(name: str) -> str:
    return "".join(filter(str.isalnum, name)).casefold()


def _list_reasons(
    names: VariableNames, exclusion_reasons: Mapping[str, Diagnostic]
) -> Iterator[str | Diagnostic]:
    """Yield message parts: each excluded variable among `names`, and then its reason."""
    for name in names:
        if name in exclusion_reasons:
            yield f" {name}: "
            yield exclusion_reasons[name]


def _has_reported_values(observations: ObservationDataset, name: str) -> bool:
    """Return whether the input has any value of `name`, so that a user may expect a forecast."""
    return observations.grid is not None or bool(observations.raw_values[name].count())


def _find_discontinued_variables(
    observations: ObservationDataset, names: list[str]
) -> dict[str, pd.Timestamp]:
    """Return the last observation time of each of `names` that is discontinued."""
    observed_times = {name: get_observed_times(observations, (name,)) for name in names}
    last_times = {name: times[-1] for name, times in observed_times.items() if len(times)}
    last_target_time = max(
        (last_times[name] for name in DEFAULT_TARGETS if name in last_times), default=pd.NaT
    )
    return {
        name: last_time
        for name, last_time in last_times.items()
        if last_target_time - last_time > DISCONTINUED_AFTER
    }


def _select_default_targets(
    all_names: VariableNames,
    usable_names: VariableNames,
    exclusion_reasons: Mapping[str, Diagnostic],
) -> VariableNames:
    """Return the usable `DEFAULT_TARGETS`, or else the skin temperature."""
    for candidates in (DEFAULT_TARGETS, ("skin_temp",)):
        if targets := tuple(name for name in candidates if name in usable_names):
            return targets
    raise DiagnosticError(
        "The data has no usable temperature or rain.",
        *_list_reasons(DEFAULT_TARGETS, exclusion_reasons),
        f" Its variables are {', '.join(all_names)}. Name one with ",
        Option("targets"),
        ", or say what a column holds with ",
        Option("columns", {"name in file": "tmax"}),
        ".",
    )

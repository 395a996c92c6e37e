"""The grid of candidate models in a comparison, which share one time step and one split."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import pandas as pd

from localcast.core.config import MODES, Settings
from localcast.core.diagnostics import Diagnostic
from localcast.core.errors import InputError
from localcast.core.formatting import format_list
from localcast.core.options import Option
from localcast.core.presets import DEFAULT_PRESET_NAME
from localcast.core.time_steps import format_step_option
from localcast.data.observations import ObservationDataset
from localcast.features.task import ForecastTask
from localcast.models.registry import get_model_class
from localcast.training.plan import TrainingPlan, plan_training
from localcast.training.variable_selection import resample_for_preset

COMPARISON_FACTORS = ("preset", "cell", "mode")


@dataclass(frozen=True)
class CandidateModels:
    """A training plan for each candidate. Its runs differ only in their seeds."""

    observations: ObservationDataset
    plans: list[TrainingPlan]
    factor_levels: pd.DataFrame
    """A row per plan, indexed by its label, and a column for each of `COMPARISON_FACTORS`."""
    varied_factors: tuple[str, ...]
    """The factors that are crossed in the factorial design."""
    common_task: ForecastTask
    """The targets and leads that every candidate forecasts."""
    diagnostics: tuple[Diagnostic, ...]


def build_candidate_models(
    observations: ObservationDataset,
    settings: Settings,
    presets: Sequence[str],
    cells: Sequence[str],
    modes: Sequence[str],
) -> CandidateModels:
    """Plan the training of every combination of `presets`, `cells` and `modes`."""
    variants = _expand_settings_grid(settings, presets, cells, modes)
    observations, plans = _plan_variants(observations, variants)
    common_task = _find_common_task(plans)
    factor_levels = pd.DataFrame(
        [
            [level or DEFAULT_PRESET_NAME for level in _get_factor_levels(plan.settings)]
            for plan in plans
        ],
        columns=list(COMPARISON_FACTORS),
    )
    # A cell or mode that differs only because the presets define it is not a varied factor.
    requested_levels = zip(*map(_get_factor_levels, variants), strict=True)
    varied_factors = tuple(
        factor
        for factor, levels in zip(COMPARISON_FACTORS, requested_levels, strict=True)
        if len(set(levels)) > 1 and factor_levels[factor].nunique() > 1
    )
    label_columns = list(varied_factors or ["cell"])
    factor_levels.index = [" ".join(row) for row in factor_levels[label_columns].to_numpy()]
    diagnostics = []
    if any(
        (plan.task.targets, plan.task.horizon) != (common_task.targets, common_task.horizon)
        for plan in plans
    ):
        diagnostics.append(
            Diagnostic(
                "comparison_on_common_task",
                targets=common_task.targets,
                horizon=common_task.horizon,
            )
        )
    if len(plans) < len(variants):
        diagnostics.append(Diagnostic("univariate_modes_merged"))
    return CandidateModels(
        observations, plans, factor_levels, varied_factors, common_task, tuple(diagnostics)
    )


def _get_factor_levels(settings: Settings) -> tuple[str | None, ...]:
    """Return the values of `COMPARISON_FACTORS` in `settings`."""
    return settings.preset, settings.cell, settings.mode


def _expand_settings_grid(
    settings: Settings, presets: Sequence[str], cells: Sequence[str], modes: Sequence[str]
) -> list[Settings]:
    """Return the settings of each combination of factor levels.

    `presets` keep their own cell and mode by default. Without `presets`, the default grid crosses
    the cell types with both modes.
    """
    fixed_levels = _get_factor_levels(settings)
    for factor, levels, fixed_level in zip(
        COMPARISON_FACTORS, (presets, cells, modes), fixed_levels, strict=True
    ):
        if levels and fixed_level:
            raise InputError(
                Option(factor), " and ", Option(f"{factor}s"), " are both given. Leave out one."
            )
    if not presets:
        if not (cells or settings.cell) and get_model_class(settings).capabilities.has_networks:
            cells = settings.preset_config.comparison_rnn_types
        if not (modes or settings.mode):
            modes = MODES
    axes: list[Sequence[str | None]] = [
        list(dict.fromkeys(levels)) if levels else [fixed_level]
        for levels, fixed_level in zip((presets, cells, modes), fixed_levels, strict=True)
    ]
    return [
        replace(
            settings, preset=None if preset == DEFAULT_PRESET_NAME else preset, cell=cell, mode=mode
        )
        for preset, cell, mode in product(*axes)
    ]


def _plan_variants(
    observations: ObservationDataset, variants: list[Settings]
) -> tuple[ObservationDataset, list[TrainingPlan]]:
    """Plan each distinct variant, with the time step and split of the first preset among them."""
    preset_variants = {variant.preset: variant for variant in variants if variant.preset}
    resampled = {
        preset: resample_for_preset(observations, variant)
        for preset, variant in preset_variants.items()
    }
    if len({series.step for series in resampled.values()}) > 1:
        steps = [
            f"{preset} ({format_step_option(series.step)})" for preset, series in resampled.items()
        ]
        raise InputError(
            f"These presets have different time steps: {format_list(steps)}. Compare them one at "
            "a time."
        )
    observations = next(iter(resampled.values()), observations)
    varies_mode = len({variant.mode for variant in variants}) > 1
    plans: dict[Settings, TrainingPlan] = {}
    split_ends: dict[str, str | None] = {}
    for variant in sorted(variants, key=lambda settings: settings.preset is None):
        inputs = () if variant.mode == "siso" and varies_mode else variant.inputs
        plan = plan_training(
            observations, replace(variant.apply_defaults(split_ends), inputs=inputs)
        )
        split_ends = {
            "train_end": plan.settings.train_end,
            "validation_end": plan.settings.validation_end,
        }
        # With one variable, SISO and MIMO are the same model.
        is_univariate = len(plan.task.variables) == 1
        key = replace(plan.settings, mode=None) if is_univariate else plan.settings
        plans.setdefault(key, plan)
    return observations, list(plans.values())


def _find_common_task(plans: list[TrainingPlan]) -> ForecastTask:
    """Return the first plan's task, limited to the targets and leads that all `plans` share."""
    first_task = plans[0].task
    targets = tuple(
        name for name in first_task.targets if all(name in plan.task.targets for plan in plans)
    )
    if not targets:
        raise InputError(
            "These presets forecast no variable in common. Name one with ", Option("targets"), "."
        )
    return replace(first_task, targets=targets, horizon=min(plan.task.horizon for plan in plans))

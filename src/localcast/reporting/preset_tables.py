"""The scores and training details that a preset's source reports, with baselines added."""

from typing import Any

import numpy as np
import pandas as pd

from localcast.core.array_utils import FloatArray
from localcast.core.formatting import format_count, format_lead_time
from localcast.inference.model_artifact import ModelArtifact
from localcast.models.window_rnn.model import WindowRNNModel
from localcast.reporting.display_options import BASELINE_LABELS, DisplayOptions
from localcast.reporting.model_card import format_architecture
from localcast.reporting.score_tables import MAX_TABLE_SITES, SCORE_LABELS, build_system_score_table
from localcast.verification.scores import POOLED_LABEL

REPORTED_LEAD_FRACTIONS = np.array([1, 3, 6, 12, 18, 24]) / 24
"""The leads that a source's model card reports, as fractions of the horizon."""


def build_preset_score_table(
    artifact: ModelArtifact, scores: pd.DataFrame, name: str, display: DisplayOptions
) -> pd.DataFrame:
    """Return the scores of variable `name`, with a row per site or lead as the preset specifies.

    If there is only one site or lead, the table has a row per system instead.
    """
    preset = artifact.settings.preset_config
    row_dim, score_names = preset.score_dimension, preset.score_columns
    pooled_dim = "lead" if row_dim == "site" else "site"
    rows = scores[(scores["variable"] == name) & (scores[pooled_dim] == POOLED_LABEL)]
    rows = rows.set_index([row_dim, "system"])
    in_sample = _build_in_sample_scores(artifact, name)
    labels = _select_row_labels(rows.index.unique(row_dim).drop(POOLED_LABEL), row_dim, display)
    if len(labels) < 2:
        in_sample.index = [f"{display.preset}, on its training data"] * len(in_sample)
        system_rows = pd.concat([rows.loc[POOLED_LABEL], in_sample])
        return build_system_score_table(system_rows, name, score_names, display)
    model_rows = rows.xs("model", level="system").loc[[*labels, POOLED_LABEL]]
    table = build_system_score_table(pd.concat([model_rows, in_sample]), name, score_names, display)
    table["System"] = [*labels.values(), "All", *["All, on training data"] * len(in_sample)]
    score_label = SCORE_LABELS[score_names[0]]
    for system, label in BASELINE_LABELS.items():
        baseline_rows = rows.xs(system, level="system").loc[model_rows.index]
        baseline_table = build_system_score_table(baseline_rows, name, score_names[:1], display)
        table[f"{label} ({score_label})"] = baseline_table[score_label]
    return table.rename(columns={"System": row_dim.capitalize()}).fillna("")


def format_preset_legend(artifact: ModelArtifact) -> list[str]:
    """Return the sentences that explain a preset's scores."""
    preset, sentences = artifact.settings.preset_config, []
    if "skill_persistence" in preset.score_columns:
        sentences.append("Skill is 1 - RMSE / the RMSE of persistence.")
    if preset.scores_in_sample:
        sentences.append(
            "The score on training data is in-sample, as in the preset's source. It is not a test."
        )
    return sentences


def build_layer_table(artifact: ModelArtifact) -> pd.DataFrame:
    """Return the layers of one network, with their output sizes and trainable parameter counts."""
    layers = _get_window_models(artifact)[0].predictor.ensemble.networks[0].summarize_layers()
    total_count = sum(count for _, _, count in layers)
    rows = [(name, size, f"{count:,}") for name, size, count in [*layers, ("All", "", total_count)]]
    return pd.DataFrame(rows, columns=["Layer", "Outputs", "Parameters"])


def get_learning_curves(artifact: ModelArtifact) -> list[FloatArray]:
    """Return an array with shape (epoch, metric) for each network that had training data.

    The metrics are the training MSE and MAE, followed by the validation MSE and MAE.
    """
    padded_curves = [
        curve
        for model in _get_window_models(artifact)
        for curve in model.predictor.ensemble.learning_curves
    ]
    curves = [curve[~np.isnan(curve[:, 0])] for curve in padded_curves]
    return [curve for curve in curves if len(curve)]


def describe_preset_training(artifact: ModelArtifact) -> list[str]:
    """Return sentences on the networks' architecture and training."""
    settings = artifact.settings
    epoch_counts = [len(curve) for curve in get_learning_curves(artifact)]
    epochs = format_count(max(epoch_counts), "epoch")
    if min(epoch_counts) < max(epoch_counts):
        epochs = f"{min(epoch_counts)} to {epochs}"
    text = f"Adam minimized the mean squared error for {epochs} in batches of {settings.batch_size}"
    text += f", with dropout {settings.dropout:g}." if settings.dropout else "."
    if settings.early_stopping:
        text += " The weights with the lowest validation loss were kept."
    return [format_architecture(artifact), text]


def _build_in_sample_scores(artifact: ModelArtifact, name: str) -> pd.DataFrame:
    """Return one row of scores on the training data, or no row if the preset reports none."""
    scores = next(
        model.in_sample_scores.get(name)
        for model in _get_window_models(artifact)
        if name in model.task.targets
    )
    return pd.DataFrame([scores | {"rmse": scores["mse"] ** 0.5}] if scores else [])


def _select_row_labels(keys: pd.Index, row_dim: str, display: DisplayOptions) -> dict[Any, str]:
    """Return the label of each site or lead among `keys` that gets a row."""
    if row_dim == "site":
        return {site: site for site in keys[:MAX_TABLE_SITES]}
    leads = keys[np.ceil(REPORTED_LEAD_FRACTIONS * len(keys)).astype(int) - 1]
    return {lead: format_lead_time(lead, display.step).capitalize() for lead in leads}


def _get_window_models(artifact: ModelArtifact) -> list[WindowRNNModel]:
    return [model for model in artifact.pipeline.models if isinstance(model, WindowRNNModel)]

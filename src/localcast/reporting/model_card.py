"""The model card, and the descriptions of a model's area and architecture."""

import re

import numpy as np

from localcast.core.config import NetworkConfig
from localcast.core.formatting import format_count, format_list, format_rnn_type
from localcast.core.time_steps import format_step
from localcast.core.variables import get_variable
from localcast.inference.model_artifact import ModelArtifact
from localcast.inference.pipeline import ForecastPipeline
from localcast.models.residual_rnn.model import ResidualRNNModel
from localcast.models.window_rnn.model import WindowRNNModel
from localcast.reporting.messages.renderer import format_diagnostics
from localcast.reporting.messages.style import MessageStyle

MAX_TABLE_LEADS = 8


def format_model_card(artifact: ModelArtifact) -> str:
    """Return Markdown that describes the model, its training data and its out-of-fold errors."""
    pipeline, task = artifact.pipeline, artifact.pipeline.task
    provenance = format_diagnostics(artifact.describe_provenance(), MessageStyle("cli"))
    architecture = _escape_markdown(format_architecture(artifact))
    lines = [
        "---\nlibrary_name: localcast\npipeline_tag: time-series-forecasting",
        "tags: [weather]\n---\n",
        "# A localcast weather model\n",
        *(_escape_markdown(sentence) + "\n" for sentence in provenance),
        "| | |\n|---|---|",
        f"| Data | {_format_data_kind(artifact)} |",
        f"| Area | {_escape_markdown(format_area(artifact))} |",
        f"| Targets | {_escape_markdown(', '.join(task.targets))} |",
        f"| Other inputs | {_escape_markdown(', '.join(task.covariates)) or 'none'} |",
        f"| Step | {format_step(task.step)} |",
        f"| Horizon | {task.horizon} steps |",
        f"| Architecture | {architecture} All settings are in `settings.toml`. |",
        "\n## Use\n\n    localcast forecast THIS_DIRECTORY observations.csv\n",
        "On the Hugging Face Hub, `hf://owner/name` stands for the directory.\n",
        "## Out-of-fold root mean squared error by lead\n",
        "The same forecasts chose the model's penalties and calibration, so a backtest on later "
        "data is the fairer test.\n",
        *_format_rmse_table(pipeline),
        "\n## Limits\n",
        "From local history alone, the model cannot know of weather that is still far away, and "
        "its skill decays toward climatology within days. It is no substitute for an official "
        "warning.\n",
    ]
    if pipeline.guidance_postprocessor:
        lines.append(
            "The errors above are without guidance, which must come from the same weather model.\n"
        )
    if pipeline.cell_radius_km:
        lines.append("It forecasts only the cells of its area, and locations inside them.\n")
    else:
        lines.append("Its scores hold only for the sites that it was trained on.\n")
    return "\n".join(lines)


def format_area(artifact: ModelArtifact) -> str:
    """Return the list of sites, or the extent of the grid."""
    site_names = artifact.pipeline.site_names
    if artifact.pipeline.cell_radius_km is None:
        return format_list(site_names)
    corners = " to ".join(artifact.list_corner_names())
    return f"{format_count(len(site_names), 'cell')} from {corners}"


def format_architecture(artifact: ModelArtifact) -> str:
    """Return one sentence about the model's architecture."""
    settings, pipeline = artifact.settings, artifact.pipeline
    scopes = ["each variable"] if len(pipeline.models) > 1 else []
    match pipeline.models[0]:
        case ResidualRNNModel():
            ensemble = _format_ensemble(NetworkConfig.from_settings(settings))
            text = f"a ridge regression's forecast of the anomaly is corrected by {ensemble}"
        case WindowRNNModel():
            config, preset = NetworkConfig.from_settings(settings), settings.preset_config
            if len(pipeline.site_names) > 1 and not preset.pools_sites:
                scopes.append("each site")
            window, ensemble = format_count(config.window, "step"), _format_ensemble(config)
            text = f"the last {window}, after {preset.scaler} scaling, go into {ensemble}"
        case _:
            text = f"the model is of type {settings.model_type}"
    text = f"for {format_list(scopes)}, {text}" if scopes else text
    return f"{text[0].upper()}{text[1:]}."


def _format_ensemble(config: NetworkConfig) -> str:
    layers = format_count(config.layers, f"{format_rnn_type(config.cell)} layer")
    return f"{format_count(config.ensemble, 'network')} with {layers} of {config.width} units"


def _format_rmse_table(pipeline: ForecastPipeline) -> list[str]:
    leads = np.unique(np.linspace(1, pipeline.task.horizon, MAX_TABLE_LEADS).round().astype(int))
    rows = [f"| Variable | System | {' | '.join(map(str, leads))} |"]
    rows.append("|---" * (len(leads) + 2) + "|")
    for target in pipeline.task.targets:
        label = f"{_escape_markdown(target)} {get_variable(target).symbol}"
        for system, rmse in pipeline.out_of_fold_rmse.items():
            errors = " | ".join(f"{rmse[target][lead - 1]:.2f}" for lead in leads)
            rows.append(f"| {label} | {_escape_markdown(system)} | {errors} |")
    return rows


def _format_data_kind(artifact: ModelArtifact) -> str:
    kind = "Reanalysis" if artifact.is_reanalysis else "Observations"
    if artifact.pipeline.cell_radius_km:
        return f"{kind} on a grid"
    return f"{kind} at {format_count(len(artifact.pipeline.site_names), 'site')}"


def _escape_markdown(text: str) -> str:
    """Escape users' text, so that it is not rendered as Markdown or HTML."""
    return re.sub(r"([\\`*_\[\]<>|&#])", r"\\\1", " ".join(text.split()))

"""The `run` workflow: train, forecast, backtest, and write a run directory."""

import logging
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import xarray as xr

from localcast.core.clock import Clock
from localcast.core.config import ReadOptions, Settings
from localcast.core.executor import ExecutionContext
from localcast.data.observations import ObservationDataset
from localcast.events import catalog
from localcast.io.time_arguments import TimeLike, get_current_step
from localcast.models.registry import get_model_class
from localcast.storage import run_config, run_directory
from localcast.storage.run_config import RunConfig
from localcast.training.plan import plan_training
from localcast.training.variable_selection import resample_for_preset
from localcast.workflows.backtesting.backtest import BacktestResult, predict_in_sample, run_backtest
from localcast.workflows.backtesting.events import verify_backtest_events
from localcast.workflows.fetch import FetchRequest, FetchResult, add_training_guidance, run_fetch
from localcast.workflows.forecast import (
    MAX_PROVIDER_LATENCY,
    ForecastOptions,
    compute_observation_delay,
    run_forecast,
)
from localcast.workflows.operations.archive_conversion import (
    convert_guidance_to_rows,
    convert_observations_to_tables,
)
from localcast.workflows.presentation import run_files
from localcast.workflows.read import (
    DataSource,
    ReadOverrides,
    get_input_paths,
    read_optional_guidance,
    read_with_defaults,
)
from localcast.workflows.results import RunResult
from localcast.workflows.train import run_training

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False, kw_only=True)
class RunRequest:
    """The parsed options of `run`."""

    source: DataSource | FetchRequest | FetchResult
    read_overrides: ReadOverrides
    guidance: DataSource | None
    output_directory: Path | None
    """None derives its name from the site or the first input file."""
    settings: Settings
    device: str
    forecast_options: ForecastOptions
    start: TimeLike | None
    every: int | None
    delay: int | None
    """None backtests with the age of the observations at the forecast's issue time."""
    imperial: bool


def execute_run(request: RunRequest, context: ExecutionContext) -> RunResult:
    """Train a model, forecast and backtest with it, and write all results with a report."""
    source, guidance_source, options = request.source, request.guidance, request.forecast_options
    if isinstance(source, FetchRequest):
        accepts_guidance = get_model_class(request.settings).capabilities.accepts_guidance
        include_guidance = guidance_source is None and accepts_guidance
        source = fetch_run_inputs(source, include_guidance, context)
    fetched = None
    if isinstance(source, FetchResult):
        fetched, source = source, source.observations
        guidance_source = fetched.guidance if guidance_source is None else guidance_source
        if not options.at and _is_up_to_date(source, context.clock):
            options = replace(options, at="now")
    observations = read_with_defaults(ReadOptions(), source, request.read_overrides, context)
    observations = resample_for_preset(observations, request.settings)
    guidance = read_optional_guidance(guidance_source, observations)

    input_paths = get_input_paths(observations, guidance)
    directory = request.output_directory or _derive_output_directory(fetched, input_paths)
    run_directory.check_outputs_writable(directory, input_paths, run_directory.RUN_OUTPUTS)
    plan = plan_training(observations, request.settings, guidance)
    events = options.event_request.resolve_for_task(plan.task, require_units=request.imperial)
    optional_names = run_directory.list_optional_outputs(
        bool(observations.grid), bool(events), bool(options.scenario_count)
    )
    run_directory.check_outputs_writable(directory, input_paths, optional_names)

    artifact = run_training(plan, request.device, context)
    forecast = run_forecast(artifact, observations, guidance, options, context)
    delay = compute_observation_delay(forecast) if request.delay is None else request.delay
    backtest = run_backtest(
        artifact, observations, guidance, request.start, request.every, delay, events, context
    )
    backtest = verify_backtest_events(backtest, context)
    result = RunResult(forecast, backtest, fetched, directory, request.imperial)
    _write_run_directory(result, options, context)
    return result


def fetch_run_inputs(
    request: FetchRequest, include_guidance: bool, context: ExecutionContext
) -> FetchResult:
    """Fetch the observations of `request`, and with `include_guidance` any guidance for them."""
    fetched = run_fetch(request, context)
    return add_training_guidance(fetched, context) if include_guidance else fetched


def _is_up_to_date(observations: ObservationDataset, clock: Clock) -> bool:
    """Return whether a fetched series reaches the present, allowing for the provider's latency."""
    return get_current_step(observations, clock) - observations.time[-1] <= MAX_PROVIDER_LATENCY


def _derive_output_directory(fetched: FetchResult | None, input_paths: tuple[Path, ...]) -> Path:
    if fetched:
        return run_directory.derive_directory_from_site(fetched.spec.site)
    return run_directory.derive_directory_from_inputs(input_paths)


def _predict_full_record(backtest: BacktestResult, context: ExecutionContext) -> xr.Dataset | None:
    """Forecast the whole series at the best-covered site, for a preset whose source plots that."""
    if not backtest.artifact.settings.preset_config.plots_in_sample:
        return None
    value_counts = backtest.retained_forecasts["observed"].count(["variable", "issue_time", "lead"])
    site = value_counts.idxmax().item()
    return predict_in_sample(backtest.artifact, backtest.observations, site, context)


def _write_run_directory(
    result: RunResult, options: ForecastOptions, context: ExecutionContext
) -> None:
    backtest = result.backtest
    report_html = run_files.render_run_report(result, _predict_full_record(backtest, context))
    files = run_files.build_run_files(result, report_html, context)
    if not backtest.observations.grid:
        archive_tables = convert_observations_to_tables(backtest.artifact, backtest.observations)
        if backtest.guidance:
            archive_tables["guidance"] = convert_guidance_to_rows(backtest.guidance.mean_table)
        config = _build_run_config(result, options)
        files[run_directory.RUN_CONFIG_DIRECTORY_NAME] = partial(
            run_config.write_run_config, config, archive_tables, report_html
        )
    logger.info("Writing %d outputs to %s", len(files), result.directory)
    run_directory.write_outputs(result.directory, files)
    run_directory.remove_stale_outputs(result.directory, files)


def _build_run_config(result: RunResult, options: ForecastOptions) -> RunConfig:
    """Return the options and the skill summary that `update` reuses."""
    backtest, rain_classes = result.backtest, options.event_request.rain_classes
    guidance_paths = backtest.guidance.paths if backtest.guidance else ()
    return RunConfig(
        origin=result.fetched.spec if result.fetched else None,
        data=tuple(str(path.resolve()) for path in backtest.observations.paths),
        guidance=tuple(str(path.resolve()) for path in guidance_paths),
        now=str(options.at).lower() == "now",
        events=tuple(event.name for event in backtest.events if event.kind == "requested"),
        rain_classes=catalog.resolve_rain_classes(rain_classes) if rain_classes else None,
        quantiles=tuple(options.percentiles),
        scenarios=options.scenario_count and int(options.scenario_count),
        imperial=bool(result.imperial),
        verdict=run_files.format_stored_summary(backtest),
    )

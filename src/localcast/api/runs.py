"""The public `run` function, which trains, forecasts, backtests and writes a run directory."""

from functools import cached_property
from importlib.resources import as_file, files
from pathlib import Path
from typing import Any, Unpack

from localcast.api.backtests import Backtest
from localcast.api.context import open_default_context
from localcast.api.data import DataInput, parse_data_argument
from localcast.api.facade import Facade, unwrap_facade
from localcast.api.fetching import Fetched
from localcast.api.forecasts import Forecast
from localcast.api.model import Model, TrainKwargs, parse_training_options
from localcast.api.observations import Observations
from localcast.core.diagnostics import Diagnostic
from localcast.core.errors import InputError
from localcast.core.options import Option
from localcast.events.catalog import RainClassOverrides
from localcast.inference.event_selection import EventExpressions, EventRequest
from localcast.io.time_arguments import TimeLike
from localcast.providers.spec_resolution import FetchOptions
from localcast.reporting.messages.style import PYTHON_STYLE
from localcast.reporting.text.terminal import render_text_sections
from localcast.workflows.fetch import FetchRequest
from localcast.workflows.forecast import ForecastOptions, QuantilesLike, parse_percentiles
from localcast.workflows.presentation.sections import build_run_sections
from localcast.workflows.read import PathName
from localcast.workflows.results import RunResult
from localcast.workflows.run import RunRequest, execute_run


class Run(Facade[RunResult]):
    """The results of `run`."""

    @cached_property
    def observations(self) -> Observations:
        """The observations, at the model's time step."""
        return Observations(self._wrapped.forecast.observations)

    @cached_property
    def model(self) -> Model:
        """The model that was scored and saved."""
        return Model(self._wrapped.forecast.artifact)

    @cached_property
    def forecast(self) -> Forecast:
        """The forecast from the latest observations."""
        return Forecast(self._wrapped.forecast)

    @cached_property
    def backtest(self) -> Backtest:
        """The backtest over the test period."""
        return Backtest(self._wrapped.backtest)

    @property
    def folder(self) -> Path:
        """The directory that the results were written to."""
        return self._wrapped.directory

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """The distinct diagnostics of `forecast` and then of `backtest`."""
        return self._wrapped.list_diagnostics()

    def __repr__(self) -> str:
        return render_text_sections(build_run_sections(self._wrapped, PYTHON_STYLE))

    def _repr_html_(self) -> str:
        from localcast.reporting.html.notebook import render_html_sections

        return render_html_sections(build_run_sections(self._wrapped, PYTHON_STYLE))


def run(
    data: DataInput | Fetched | None = None,
    out: PathName | None = None,
    *,
    place: str | tuple[float, float] | FetchRequest | None = None,
    position: str | tuple[float, float] | None = None,
    guidance: DataInput | None = None,
    at: TimeLike | None = None,
    quantiles: QuantilesLike = None,
    events: EventExpressions = None,
    rain_classes: RainClassOverrides = None,
    scenarios: int | None = None,
    start: TimeLike | None = None,
    every: int | None = None,
    delay: int | None = None,
    imperial: bool = False,
    **options: Unpack[TrainKwargs],
) -> Run:
    """Train, backtest and forecast, and write the results with a report into the directory `out`.

    With a `place`, its observations and guidance are fetched, at `position` if that is given. The
    saved model is the one that was scored, so it is not trained on the test period. Its forecast
    still starts from the latest observations.
    """
    settings, device = parse_training_options(options)
    if (data is None) == (place is None):
        raise InputError("Give either files of observations or ", Option("place"), ".")
    source: Any
    read_overrides: dict[str, Any] = {}
    if isinstance(place, FetchRequest):
        source = place
    elif place is not None:
        source = FetchRequest(place, FetchOptions(position=position))
    else:
        source = unwrap_facade(data) if isinstance(data, Fetched) else parse_data_argument(data)
        read_overrides = {} if position is None else {"position": position}
    event_request = EventRequest(events, rain_classes, include_standard=True)
    percentiles = parse_percentiles(quantiles)
    request = RunRequest(
        source=source,
        read_overrides=read_overrides,
        guidance=parse_data_argument(guidance),
        output_directory=None if out is None else Path(out),
        settings=settings,
        device=device,
        forecast_options=ForecastOptions(at or None, percentiles, event_request, scenarios),
        start=start,
        every=every,
        delay=delay,
        imperial=imperial,
    )
    with open_default_context() as context:
        return Run(execute_run(request, context))


def demo(out: PathName | None = None, *, imperial: bool = False) -> Run:
    """Call `run` on the bundled Seattle observations (NOAA, 2012 to 2015). This works offline."""
    with as_file(files("localcast") / "data" / "seattle.csv") as path:
        return run(path, out or "localcast-demo", imperial=imperial)

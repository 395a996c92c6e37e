"""The public `compare` function and its result."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

import pandas as pd

from localcast.api.context import open_default_context
from localcast.api.data import DataInput, read
from localcast.api.facade import Facade, unwrap_facade
from localcast.api.model import TrainKwargs, parse_name_list, parse_training_options
from localcast.core.diagnostics import Diagnostic
from localcast.io.time_arguments import TimeLike
from localcast.reporting.messages.renderer import format_diagnostics
from localcast.reporting.messages.style import PYTHON_STYLE
from localcast.workflows.comparison.compare import ComparisonResult
from localcast.workflows.comparison.run import ComparisonRequest, run_comparison
from localcast.workflows.presentation import comparison as presentation
from localcast.workflows.read import PathName

NameList = str | Sequence[str] | None


class Comparison(Facade[ComparisonResult]):
    """The errors of several candidate models and the baselines, on the same test cases."""

    @property
    def verdict(self) -> tuple[str, ...]:
        """Sentences that state which preset, cell and mode is best, and whether significantly."""
        return presentation.format_comparison_verdict(self._wrapped)

    @property
    def summary(self) -> str:
        """The result in one sentence."""
        return presentation.format_comparison_summary(self._wrapped)

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences on the conditions and caveats of the comparison."""
        return format_diagnostics(self.diagnostics, PYTHON_STYLE)

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """`notes` as codes with parameters, in the same order."""
        return self._wrapped.diagnostics

    def to_pandas(self) -> pd.DataFrame:
        """Return a row per site, variable and system, in °C and mm. Pooled rows are `all`."""
        return presentation.build_comparison_scores(self._wrapped)

    def to_text(self, imperial: bool = False) -> str:
        """Return the formatted table, followed by `verdict`, `notes` and `summary`."""
        return presentation.render_comparison_text(self._wrapped, imperial, PYTHON_STYLE)

    def save(self, folder: PathName, imperial: bool = False) -> None:
        """Write comparison.csv, and comparison.html with the plot, into the directory `folder`."""
        presentation.save_comparison(self._wrapped, Path(folder), imperial)

    def __repr__(self) -> str:
        return self.to_text()


def compare(
    data: DataInput,
    out: PathName | None = None,
    *,
    presets: NameList = None,
    cells: NameList = None,
    modes: NameList = None,
    seeds: int = 3,
    start: TimeLike | None = None,
    every: int | None = None,
    delay: int = 0,
    imperial: bool = False,
    **options: Unpack[TrainKwargs],
) -> Comparison:
    """Train each cell as SISO and MIMO, or each of the `presets`, with several seeds on one split.

    With `out`, the table and its plot are written into that directory.
    """
    settings, device = parse_training_options(options)
    request = ComparisonRequest(
        settings=settings,
        device=device,
        presets=_parse_factor_levels("presets", presets),
        cells=_parse_factor_levels("cells", cells),
        modes=_parse_factor_levels("modes", modes),
        seed_count=seeds,
        start=start,
        every=every,
        delay=delay,
        output_directory=None if out is None else Path(out),
        imperial=imperial,
    )
    with open_default_context() as context:
        return Comparison(run_comparison(unwrap_facade(read(data)), request, context))


def _parse_factor_levels(option_name: str, value: NameList) -> list[str]:
    return [name.lower() for name in parse_name_list(option_name, value or ())]

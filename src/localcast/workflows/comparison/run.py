"""The `compare` workflow: plan the candidates, score them, and write the outputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from localcast.core.config import Settings
from localcast.core.executor import ExecutionContext
from localcast.data.observations import ObservationDataset
from localcast.io.time_arguments import TimeLike
from localcast.storage import run_directory
from localcast.workflows.comparison.candidates import build_candidate_models
from localcast.workflows.comparison.compare import ComparisonResult, compare_candidates
from localcast.workflows.presentation.comparison import save_comparison


@dataclass(frozen=True, kw_only=True)
class ComparisonRequest:
    """The parsed options of `compare`."""

    settings: Settings
    device: str
    presets: Sequence[str]
    cells: Sequence[str]
    modes: Sequence[str]
    seed_count: int
    start: TimeLike | None
    every: int | None
    delay: int
    output_directory: Path | None
    imperial: bool


def run_comparison(
    observations: ObservationDataset, request: ComparisonRequest, context: ExecutionContext
) -> ComparisonResult:
    """Compare the candidates of `request`, and write the outputs if it has a directory."""
    if directory := request.output_directory:
        run_directory.check_outputs_writable(
            directory, observations.paths, run_directory.COMPARISON_OUTPUTS
        )
    candidates = build_candidate_models(
        observations, request.settings, request.presets, request.cells, request.modes
    )
    result = compare_candidates(
        candidates,
        request.device,
        request.seed_count,
        request.start,
        request.every,
        request.delay,
        context,
    )
    if directory:
        save_comparison(result, directory, request.imperial)
    return result

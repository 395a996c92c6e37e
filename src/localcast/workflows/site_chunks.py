"""Iteration over chunks of sites with progress reports, and subsampling of sites."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import xarray as xr

from localcast.core.executor import ExecutionContext
from localcast.inference.engine import generate_forecasts
from localcast.inference.pipeline import ForecastPipeline
from localcast.inference.request import InferenceRequest
from localcast.inference.site_matching import SiteMapping


def iter_chunks_with_progress(
    label: str,
    pipeline: ForecastPipeline,
    site_mapping: SiteMapping,
    request: InferenceRequest,
    reduce_chunk: Callable[[xr.Dataset], xr.Dataset],
    context: ExecutionContext,
) -> Iterator[xr.Dataset]:
    """Yield the reduced forecasts of each chunk of sites, reporting progress under `label`."""
    with context.progress.track_task(label) as advance:
        for chunk in generate_forecasts(
            pipeline, site_mapping, request, reduce_chunk, context.executor
        ):
            yield chunk
            advance(chunk.sizes["site"] / len(site_mapping.sites))


def sample_sites_evenly(site_mapping: SiteMapping, max_sites: int) -> SiteMapping:
    """Return a systematic sample of at most `max_sites` sites, and of at least one."""
    site_count = len(site_mapping.sites)
    sample_size = min(max(max_sites, 1), site_count)
    midpoints = (2 * np.arange(sample_size) + 1) * site_count // (2 * sample_size)
    return replace(site_mapping, sites=site_mapping.sites[midpoints])

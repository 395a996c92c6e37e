"""Verification of event probabilities: Brier scores, reliability and contingency tables.

A dataset of cases has `event_probability` with shape (system, site, issue_time, lead_window), and
`event_outcome` (0, 1 or NaN) without the system axis. Each `lead_window` belongs to one event.
"""

from datetime import timedelta

import numpy as np
import pandas as pd
import xarray as xr

from localcast.core.array_utils import FloatArray, IntArray, fill_nan_with_zero, safe_divide
from localcast.core.errors import ComputationError
from localcast.core.formatting import ANY_LEAD_LABEL, parse_lead_labels
from localcast.core.variables import DAY
from localcast.verification.reliability import RELIABILITY_BIN_COUNT, assign_probability_bins
from localcast.verification.scores import POOLED_LABEL, escape_site_labels

MIN_EPISODES = 10
"""Scores need this many non-overlapping periods with the event, and this many without it."""
CANDIDATE_THRESHOLDS = np.concatenate([[0.001, 0.002, 0.005], np.arange(1, 100) / 100])
# These are the documented values of the `note` column.
TOO_FEW_CASES_NOTE = "too few cases"
NO_THRESHOLD_NOTE = "too few validation cases for a threshold"
CONTINGENCY_COLUMNS = ("hits", "misses", "false_alarms", "correct_negatives")
EVENT_CASE_DIMS = ("site", "issue_time", "lead_window")


def select_warning_thresholds(validation: xr.Dataset, step: timedelta) -> FloatArray:
    """Return the probability thresholds that maximize the critical success index over all sites.

    The shape is (system, lead window). A window with fewer than `MIN_EPISODES` episodes gets NaN.
    """
    probabilities, outcomes = _extract_arrays(validation)
    selected = np.empty((len(probabilities), outcomes.shape[-1]))
    for system, window in np.ndindex(selected.shape):
        is_observed = ~np.isnan(outcomes[..., window])
        window_outcomes = outcomes[..., window][is_observed]
        ranks = _count_thresholds_reached(probabilities[system, ..., window][is_observed])
        warning_counts, hits = (
            np.bincount(ranks, weights, len(CANDIDATE_THRESHOLDS) + 1)[:0:-1].cumsum()[::-1]
            for weights in (None, window_outcomes)
        )
        csi = safe_divide(hits, warning_counts + window_outcomes.sum() - hits)
        # Among tied thresholds, the median one is the most robust.
        tied_indices = np.flatnonzero(csi == csi.max())
        selected[system, window] = CANDIDATE_THRESHOLDS[tied_indices[len(tied_indices) // 2]]
    selected[:, _count_episodes(validation, step)[-1] < MIN_EPISODES] = np.nan
    selected[validation.indexes["system"] == "persistence"] = 0.5
    return selected


def compute_event_scores(
    cases: xr.Dataset, warning_thresholds: FloatArray, step: timedelta
) -> pd.DataFrame:
    """Return a row of scores per site, event, lead and system, with pooled rows labeled `all`.

    A warning is a probability of at least `warning_thresholds`, with shape (system, lead window).
    """
    probabilities, outcomes = _extract_arrays(cases)
    is_observed, is_event, is_nonevent = ~np.isnan(outcomes), outcomes == 1, outcomes == 0
    is_warned = probabilities >= warning_thresholds[:, None, None].astype(np.float32)
    terms = {
        "cases": is_observed,
        "occurrences": is_event,
        "probability": np.where(is_observed, probabilities, 0),
        "brier": fill_nan_with_zero((probabilities - outcomes) ** 2),
        "hits": is_warned & is_event,
        "misses": ~is_warned & is_event,
        "false_alarms": is_warned & is_nonevent,
        "correct_negatives": ~is_warned & is_nonevent,
    }
    row_labels, window_bounds = _build_row_index(cases)

    def sum_term(term: np.ndarray) -> FloatArray:
        """Return the sums with shape (system, site + 1, row). The last site pools the others."""
        by_site = np.broadcast_to(term.sum(-2, float), (len(probabilities), *outcomes.shape[::2]))
        with_total = np.concatenate([by_site, by_site.sum(1, keepdims=True)], 1)
        return _pool_windows(with_total, window_bounds)

    sums = {name: sum_term(term) for name, term in terms.items()}
    is_scorable = _pool_windows(_count_episodes(cases, step) >= MIN_EPISODES, window_bounds) > 0
    has_threshold = (_pool_windows(np.isnan(warning_thresholds), window_bounds) == 0)[:, None]
    hits, misses, false_alarms = sums["hits"], sums["misses"], sums["false_alarms"]
    brier = np.where(is_scorable, safe_divide(sums["brier"], sums["cases"], np.nan), np.nan)
    systems = cases.indexes["system"]
    starts, stops = window_bounds
    row_thresholds = np.where(stops - starts == 1, warning_thresholds[:, starts], np.nan)
    categorical_scores = {
        "threshold": row_thresholds[:, None],
        **{name: sums[name] for name in CONTINGENCY_COLUMNS},
        "pod": safe_divide(hits, hits + misses, np.nan),
        "far": safe_divide(false_alarms, hits + false_alarms, np.nan),
        "csi": safe_divide(hits, hits + misses + false_alarms, np.nan),
    }
    columns = {
        "cases": sums["cases"],
        "occurrences": sums["occurrences"],
        "mean_probability": safe_divide(sums["probability"], sums["cases"], np.nan),
        "frequency": safe_divide(sums["occurrences"], sums["cases"], np.nan),
        "brier": brier,
        **{
            f"skill_{system}": 1 - safe_divide(brier, brier[[index]], np.nan)
            for index, system in enumerate(systems[1:], 1)
        },
        **{
            name: np.where(is_scorable & has_threshold, values, np.nan)
            for name, values in categorical_scores.items()
        },
        "note": np.where(
            is_scorable, np.where(has_threshold, "", NO_THRESHOLD_NOTE), TOO_FEW_CASES_NOTE
        ),
    }
    sites = [*escape_site_labels(cases.indexes["site"]), POOLED_LABEL]
    index_levels = [sites, range(len(row_labels)), systems]
    table = pd.DataFrame(
        {
            name: np.broadcast_to(values, brier.shape).transpose(1, 2, 0).ravel()
            for name, values in columns.items()
        },
        pd.MultiIndex.from_product(index_levels, names=["site", "row", "system"]),
    ).reset_index()
    event_and_lead = row_labels.iloc[table["row"]].set_axis(table.index)
    table = pd.concat([table["site"], event_and_lead, table.iloc[:, 2:]], axis=1)
    dtypes = {"cases": int, "occurrences": int} | dict.fromkeys(CONTINGENCY_COLUMNS, "Int64")
    return table.astype(dtypes).round(5)


def compute_event_reliability(cases: xr.Dataset, step: timedelta) -> pd.DataFrame:
    """Return the observed frequency by event, lead, system and probability bin, over all sites."""
    probabilities, outcomes = _extract_arrays(cases)
    row_labels, window_bounds = _build_row_index(cases)
    is_observed = ~np.isnan(outcomes)
    window_indices = np.nonzero(is_observed)[-1]
    has_enough_episodes = _count_episodes(cases, step)[-1] >= MIN_EPISODES
    is_scorable = _pool_windows(has_enough_episodes, window_bounds) > 0
    bin_labels = row_labels[is_scorable].iloc[
        np.repeat(range(is_scorable.sum()), RELIABILITY_BIN_COUNT)
    ]

    def sum_by_bin(flat_indices: IntArray, weights: FloatArray | None) -> FloatArray:
        """Return the sums of `weights` for each scorable row and bin, flattened in that order."""
        sums = np.bincount(flat_indices, weights, outcomes.shape[-1] * RELIABILITY_BIN_COUNT)
        by_row = _pool_windows(sums.reshape(-1, RELIABILITY_BIN_COUNT).T, window_bounds).T
        return by_row[is_scorable].ravel()

    tables = []
    for system, values in zip(cases.indexes["system"], probabilities[:, is_observed], strict=True):
        flat_indices = window_indices * RELIABILITY_BIN_COUNT + assign_probability_bins(values)
        case_counts = sum_by_bin(flat_indices, None)
        table = bin_labels.assign(
            system=system,
            cases=case_counts.astype(int),
            probability=safe_divide(sum_by_bin(flat_indices, values), case_counts),
            frequency=safe_divide(sum_by_bin(flat_indices, outcomes[is_observed]), case_counts),
        )
        tables.append(table[case_counts > 0])
    return pd.concat(tables, ignore_index=True).round(5)


def _extract_arrays(cases: xr.Dataset) -> tuple[FloatArray, FloatArray]:
    """Return the probabilities and the outcomes, with trailing axes `EVENT_CASE_DIMS`."""
    probabilities = cases["event_probability"].transpose("system", *EVENT_CASE_DIMS).to_numpy()
    outcomes = cases["event_outcome"].transpose(*EVENT_CASE_DIMS).to_numpy()
    if np.isnan(probabilities[:, ~np.isnan(outcomes)]).any():
        raise ComputationError("The forecast probability of an observed event case is NaN.")
    return probabilities, outcomes


def _count_thresholds_reached(probabilities: FloatArray) -> np.ndarray:
    """Return how many of `CANDIDATE_THRESHOLDS` are at most each probability."""
    return np.searchsorted(CANDIDATE_THRESHOLDS.astype(np.float32), probabilities, "right")


def _build_row_index(cases: xr.Dataset) -> tuple[pd.DataFrame, IntArray]:
    """Return the `event` and `lead` of each output row, and the lead windows that it covers.

    There is a row per lead window, and one per event that pools all but its union window. The
    bounds have shape (2, row), and are the half-open ranges [start, stop) of window indices.
    """
    events = cases["event"].to_numpy()
    label_texts = cases["lead_window_label"].to_numpy()
    labels = parse_lead_labels(label_texts)
    rows = []
    for event in dict.fromkeys(events.tolist()):
        indices = np.flatnonzero(events == event)
        rows += [(event, labels[index], index, index + 1) for index in indices]
        pooled_indices = indices[label_texts[indices] != ANY_LEAD_LABEL]
        if len(pooled_indices) > 1:
            rows.append((event, POOLED_LABEL, pooled_indices[0], pooled_indices[-1] + 1))
    table = pd.DataFrame(rows, columns=["event", "lead", "start", "stop"]).astype({"lead": object})
    return table[["event", "lead"]], table[["start", "stop"]].to_numpy().T


def _pool_windows(values: np.ndarray, window_bounds: IntArray) -> FloatArray:
    """Sum the last axis of `values` over each range of `window_bounds`, giving shape (..., row)."""
    cumulative = np.insert(np.cumsum(values, -1, float), 0, 0, -1)
    return cumulative[..., window_bounds[1]] - cumulative[..., window_bounds[0]]


def _count_episodes(cases: xr.Dataset, step: timedelta) -> FloatArray:
    """Count the non-overlapping periods with the event, or without it if those are fewer.

    The shape is (site + 1, lead window), and the last site pools the others. A period has the
    window's length, or a day if that is longer, so one storm that affects many sites or many
    overlapping windows counts once.
    """
    outcomes = cases["event_outcome"].transpose(*EVENT_CASE_DIMS).to_numpy()
    issue_steps = ((cases.indexes["issue_time"] - pd.Timestamp(0)) // step).to_numpy()
    lengths = np.maximum((cases["last_lead"] - cases["first_lead"] + 1).to_numpy(), DAY // step)
    counts = np.zeros((2, len(outcomes) + 1, len(lengths)))
    for length in np.unique(lengths) if len(issue_steps) else ():
        period_ids, window_mask = issue_steps // length, lengths == length
        starts = np.flatnonzero(np.diff(period_ids, prepend=period_ids[0] - 1))
        for outcome in (0, 1):
            occurs = np.logical_or.reduceat(outcomes[..., window_mask] == outcome, starts, 1)
            counts[outcome][:, window_mask] = np.vstack([occurs.sum(1), occurs.any(0).sum(0)])
    return counts.min(0)

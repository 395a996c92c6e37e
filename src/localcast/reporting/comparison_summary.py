"""Formats a model comparison as tables and sentences."""

import pandas as pd

from localcast.core.config import MODES, RNN_TYPES
from localcast.core.formatting import format_list, format_rnn_type
from localcast.core.variables import get_variable, round_registered_variables
from localcast.reporting.display_options import DisplayOptions
from localcast.reporting.score_tables import BASELINES_LEGEND, MAX_TABLE_SITES, SCORE_LABELS
from localcast.verification.model_comparison import MIN_SEEDS, ComparisonOutcome, ModelErrors
from localcast.verification.scores import POOLED_LABEL

ErrorsBySiteAndVariable = dict[tuple[str, str], ModelErrors]

COMPARISON_LEGEND = (
    "± is the standard deviation over seeds. Seconds is the training time of one seed, with the "
    "cores shared among runs. Worse means a larger MSE than the best system's, by a two-sided test "
    "at the 5% level that allows for both the test period and the seeds. There is no correction "
    f"for multiple tests. Comparing two networks needs at least {MIN_SEEDS} seeds."
)
MODES_LEGEND = (
    "SISO (single input, single output) is a model for each variable, fed that variable alone. "
    "MIMO (multiple input, multiple output) is one model for all variables, fed all of them."
)
OUTCOME_LABELS = {
    ComparisonOutcome.WORSE: "more than chance",
    ComparisonOutcome.NOT_SIGNIFICANT: "within chance",
    ComparisonOutcome.TOO_FEW_CASES: "too few cases to tell",
    ComparisonOutcome.TOO_FEW_SEEDS: "too few seeds to tell from chance",
}
STD_PADDING = "\u2007" * 7
"""Figure spaces, which align a score that has no standard deviation with those that have one."""


def format_comparison_legend(rows: pd.DataFrame) -> list[str]:
    """Return the paragraphs that explain the terms in `rows`, from `build_comparison_table`."""
    if any(word in MODES for system in rows["system"].unique() for word in system.split()):
        return [MODES_LEGEND, COMPARISON_LEGEND, BASELINES_LEGEND]
    return [COMPARISON_LEGEND, BASELINES_LEGEND]


def build_comparison_table(
    model_errors: ErrorsBySiteAndVariable, networks: pd.DataFrame
) -> pd.DataFrame:
    """Return the numeric table, with a row per site, variable and system."""
    rows = pd.concat(
        {key: errors.to_table() for key, errors in model_errors.items()}, names=["site", "variable"]
    )
    rows = rows.reset_index(["site", "variable"]).join(networks, on="system")
    leading_columns = ["site", "variable", "system", "preset", "cell", "mode"]
    return round_registered_variables(rows.set_index(leading_columns).reset_index(), 5)


def format_comparison_table(rows: pd.DataFrame, display: DisplayOptions) -> pd.DataFrame:
    """Format `rows` for display. With more than `MAX_TABLE_SITES` sites, only pooled rows stay."""
    site_count, is_pooled = rows["site"].nunique() - 1, rows["site"] == POOLED_LABEL
    if site_count > MAX_TABLE_SITES:
        rows = rows[is_pooled]
    elif site_count == 1:
        rows = rows[~is_pooled]
    tables = []
    for (site, name), group in rows.groupby(["site", "variable"], sort=False):
        padding = [""] * (len(group) - 1)
        columns = {
            "Site": ["All" if site == POOLED_LABEL else site, *padding],
            "Variable": [display.format_heading(name), *padding],
            "System": [format_system_label(system, display) for system in group["system"]],
        }
        for score in ("mae", "rmse", "mse"):
            columns[SCORE_LABELS[score]] = [
                f"{mean:.3f}" + (f" ±{std:.3f}" if pd.notna(std) else STD_PADDING)
                for mean, std in display.convert_scores(name, score, group[[score, f"{score}_sd"]])
            ]
        columns["Seconds"] = [
            f"{seconds:.1f}" if pd.notna(seconds) else "" for seconds in group["train_seconds"]
        ]
        columns["Versus best"] = group["versus_best"].to_list()
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables)


def describe_rankings(
    model_errors: ErrorsBySiteAndVariable,
    networks: pd.DataFrame,
    varied_factors: tuple[str, ...],
    display: DisplayOptions,
) -> list[str]:
    """Return sentences that rank the systems of each variable over all sites.

    One sentence ranks the levels of each of `varied_factors`, and a last one compares the best
    network with the best baseline.
    """
    sentences = []
    for name, errors in select_pooled_errors(model_errors).items():
        groupings = [
            {
                format_system_label(factor_level, display): list(systems)
                for factor_level, systems in networks.groupby(factor, sort=False).groups.items()
            }
            for factor in varied_factors
        ]
        baselines = [system for system in errors.mse if system not in networks.index]
        best_systems = {
            "network": errors.sort_by_rmse(list(networks.index))[0],
            "baseline": errors.sort_by_rmse(baselines)[0],
        }
        groupings.append(
            {
                f"the best {kind} ({format_system_label(system, display)})": [system]
                for kind, system in best_systems.items()
            }
        )
        label = get_variable(name).label
        sentences += [f"{label}: {_describe_ranking(errors, groups)}." for groups in groupings]
    return sentences


def summarize_comparison(
    model_errors: ErrorsBySiteAndVariable,
    networks: pd.DataFrame,
    ridge_only_fractions: pd.DataFrame,
    display: DisplayOptions,
) -> str:
    """Return one sentence on which network is best, over all sites."""
    labels_by_result: dict[str, list[str]] = {}
    for name, errors in select_pooled_errors(model_errors).items():
        result = _describe_result(errors, list(networks.index), ridge_only_fractions[name], display)
        labels_by_result.setdefault(result, []).append(get_variable(name).label.lower())
    clauses = [
        f"{result} for the {format_list(labels)}" for result, labels in labels_by_result.items()
    ]
    return f"Result: {'; '.join(clauses)}."


def describe_ridge_only(ridge_only_fractions: pd.DataFrame, display: DisplayOptions) -> list[str]:
    """Return a sentence for each variable and set of networks whose correction got no weight."""
    sentences = []
    for name, fractions in ridge_only_fractions.items():
        for seeds, is_selected in (
            ("every seed", fractions == 1),
            ("some seeds", fractions.between(0, 1, "neither")),
        ):
            systems = fractions.index[is_selected]
            if len(systems):
                labels = format_list(
                    [format_system_label(system, display) for system in systems], 8
                )
                sentences.append(
                    f"{get_variable(name).label}: with {seeds}, the correction by {labels} "
                    "got no weight, so those forecasts are their ridge regression's."
                )
    return sentences


def select_pooled_errors(model_errors: ErrorsBySiteAndVariable) -> dict[str, ModelErrors]:
    """Return the errors over all sites, by variable."""
    return {name: errors for (site, name), errors in model_errors.items() if site == POOLED_LABEL}


def format_system_label(system: str, display: DisplayOptions) -> str:
    """Return a system's label, with RNN types and modes in upper case and presets unchanged."""
    words = [
        format_rnn_type(word) if word in (*RNN_TYPES, *MODES) else word for word in system.split()
    ]
    return display.system_labels.get(system, " ".join(words))


def _describe_result(
    errors: ModelErrors,
    networks: list[str],
    ridge_only_fractions: pd.Series,
    display: DisplayOptions,
) -> str:
    if (ridge_only_fractions == 1).all():
        return "the networks add nothing to the ridge regression"
    best, *others = errors.sort_by_rmse(networks)
    if not others:
        best, *others = errors.sort_by_rmse([best, errors.sort_by_rmse(errors.baselines)[0]])
    outcomes = {errors.compare_groups([other], [best]) for other in others}
    if outcomes == {ComparisonOutcome.WORSE}:
        return f"{format_system_label(best, display)} is clearly best"
    for outcome in (ComparisonOutcome.TOO_FEW_CASES, ComparisonOutcome.TOO_FEW_SEEDS):
        if outcome in outcomes:
            return f"{outcome.value} to tell which system is best"
    return f"{format_system_label(best, display)} leads, but within chance of another system,"


def _describe_ranking(errors: ModelErrors, groups: dict[str, list[str]]) -> str:
    """Describe how far each of `groups`, which are systems by label, is behind the best one."""
    rmse = {label: errors.compute_group_rmse(systems) for label, systems in groups.items()}
    best, *others = sorted(groups, key=lambda label: rmse[label])
    clauses = []
    for label in others:
        excess = rmse[label] / max(rmse[best], 1e-9) - 1
        margin = f"{excess:.1%}" if excess >= 0.001 else "under 0.1%"
        outcome = errors.compare_groups(groups[label], groups[best])
        clauses.append(f"{label} by {margin} ({OUTCOME_LABELS[outcome]})")
    return f"in RMSE, {best} leads {format_list(clauses)}"

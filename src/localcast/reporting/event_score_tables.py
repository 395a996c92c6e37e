"""Formats the verification of event probabilities as sentences and tables."""

from collections.abc import Sequence

import pandas as pd

from localcast.core.formatting import ANY_LEAD_LABEL, format_lead_time, format_list
from localcast.events.expressions import Event
from localcast.reporting.display_options import DisplayOptions
from localcast.reporting.event_tables import (
    format_class_bounds,
    format_event_definition,
    format_event_title,
)
from localcast.reporting.score_tables import select_table_leads
from localcast.verification.event_scores import MIN_EPISODES, TOO_FEW_CASES_NOTE
from localcast.verification.scores import POOLED_LABEL

EVENT_SCORES_LEGEND = (
    "Skill is the Brier skill score, 1 - Brier / the baseline's Brier, so above 0 is better. A "
    "warning is a probability of at least the Warn at threshold, which was chosen on the "
    "validation period. POD (probability of detection) is the share of occurrences that had a "
    "warning, FAR (false alarm ratio) the share of warnings that were false, and CSI (critical "
    f"success index) is hits / (hits + misses + false alarms). Scores need {MIN_EPISODES} separate "
    "days or periods with the event, and as many without."
)
REFERENCE_LABELS = {"climatology": "normal", "persistence": "persist."}
CONTINGENCY_LABELS = {"hits": "Hits", "misses": "Misses", "false_alarms": "False alarms"}


def build_event_score_tables(
    scores: pd.DataFrame, events: Sequence[Event], display: DisplayOptions
) -> dict[str, pd.DataFrame]:
    """Return tables over all sites by title: one per event, and one for all the rain classes."""
    tables = {}
    for event in events:
        if event.kind != "rain_class":
            title = f"{format_event_title(event)}: {format_event_definition(event, display)}"
            tables[title] = _build_lead_table(_select_pooled_rows(scores, event), display)
    rain_classes = [event for event in events if event.kind == "rain_class"]
    if rain_classes:
        first_lead = _select_pooled_rows(scores, rain_classes[0]).index[0][0]
        rows = [
            {"Class": f"{format_event_title(event)} ({format_class_bounds(event, display)})"}
            | _format_row(_select_pooled_rows(scores, event).loc[first_lead])
            for event in rain_classes
        ]
        symbol, lead_label = display.get_symbol("precip"), _format_lead(first_lead, display).lower()
        tables[f"Rain classes ({symbol} a day), {lead_label}"] = pd.DataFrame(rows).fillna("")
    return tables


def select_summarized_events(events: Sequence[Event]) -> list[Event]:
    """Return the events that get a sentence. The first rain class represents all the classes."""
    rain_classes = [event for event in events if event.kind == "rain_class"]
    return [*(event for event in events if event.kind != "rain_class"), *rain_classes[:1]]


def summarize_event_skill(
    scores: pd.DataFrame, events: Sequence[Event], display: DisplayOptions
) -> list[str]:
    """Return the skill of each event's probabilities at its first lead window, in words."""
    summaries, rare_events = [], []
    for event in events:
        rows = _select_pooled_rows(scores, event)
        lead = rows.index[0][0]
        row = rows.loc[lead].loc["model"]
        if not row["cases"]:
            continue
        if row["note"] == TOO_FEW_CASES_NOTE:
            rare_events.append(f"{event.name} ({row['occurrences']:,} in {row['cases']:,})")
        else:
            subject = f"{format_event_title(event)}, {_format_lead(lead, display).lower()}"
            summaries.append(_describe_event_skill(subject, row))
    if rare_events:
        summaries.append(f"Too few separate cases to score: {format_list(rare_events, 12)}.")
    return summaries


def _describe_event_skill(subject: str, row: pd.Series) -> str:
    skill = row["skill_climatology"]
    text = (
        f"{subject}: the chances had {abs(skill):.0%} {'less' if skill >= 0 else 'more'} error "
        "than the season's usual chance."
    )
    if pd.notna(row["far"]):
        text += (
            f" Acting at {_format_threshold(row['threshold'])} or more would have caught "
            f"{row['pod']:.0%} of cases, and {row['far']:.0%} of those alarms were false."
        )
    return text


def _select_pooled_rows(scores: pd.DataFrame, event: Event) -> pd.DataFrame:
    """Return the scores of `event` over all sites, indexed by lead and system."""
    rows = scores[(scores["site"] == POOLED_LABEL) & (scores["event"] == event.name)]
    return rows.set_index(["lead", "system"])


def _build_lead_table(scores: pd.DataFrame, display: DisplayOptions) -> pd.DataFrame:
    leads = list(scores.index.unique("lead"))
    windows = [lead for lead in leads if lead not in (ANY_LEAD_LABEL, POOLED_LABEL)]
    rows = [
        {"Lead": _format_lead(lead, display), **_format_row(scores.loc[lead])}
        for lead in (*select_table_leads(windows), *leads[len(windows) :])
    ]
    return pd.DataFrame(rows).fillna("")


def _format_lead(lead: int | str, display: DisplayOptions) -> str:
    """Format a value of the `lead` column, as in "Day 2" or "Day 1 to 3"."""
    if lead in (ANY_LEAD_LABEL, POOLED_LABEL):
        return "At least once" if lead == ANY_LEAD_LABEL else "All"
    first, *last = (format_lead_time(int(bound), display.step) for bound in str(lead).split(" to "))
    return " to ".join([first.capitalize(), *(label.split()[1] for label in last)])


def _format_row(scores: pd.DataFrame) -> dict[str, str]:
    """Return a table row by heading, from the scores of one site, event and lead by system."""
    model_scores = scores.loc["model"]
    row = {"Occurred": f"{model_scores['occurrences']:,}/{model_scores['cases']:,}"}
    if model_scores["note"] == TOO_FEW_CASES_NOTE:
        return row | {"Brier": "too few"}
    row["Brier"] = f"{model_scores['brier']:.3f}"
    for system, label in REFERENCE_LABELS.items():
        row[f"Skill ({label})"] = _format_score(model_scores[f"skill_{system}"])
    if pd.isna(model_scores["csi"]):
        return row | {"Warn at": "too few"}
    threshold = model_scores["threshold"]
    row["Warn at"] = "" if pd.isna(threshold) else _format_threshold(threshold)
    row |= {label: f"{model_scores[name]:,}" for name, label in CONTINGENCY_LABELS.items()}
    row |= {name.upper(): _format_score(model_scores[name]) for name in ("pod", "far", "csi")}
    for system, label in REFERENCE_LABELS.items():
        row[f"CSI ({label})"] = _format_score(scores.loc[system, "csi"])
    return row


def _format_threshold(probability: float) -> str:
    return f"{100 * probability:g}%"


def _format_score(value: float) -> str:
    return "" if pd.isna(value) else f"{value:z.2f}"

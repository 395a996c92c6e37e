"""Messages for the diagnostics of verification."""

import pandas as pd

from localcast.core.formatting import format_count, format_duration
from localcast.core.variables import get_variable
from localcast.reporting.messages.style import MessageStyle


def get_skill_subject(name: str) -> str:
    """Return the subject of a sentence about the skill for variable `name`."""
    variable = get_variable(name)
    return "The chance of rain" if variable.kind == "rain" else variable.sentence_subject


def format_skill_target_unobserved(style: MessageStyle, variable: str) -> str:
    subject = get_skill_subject(variable)
    return f"{subject} was not observed in the test period, so its skill is not known."


def format_skill_period_too_short(style: MessageStyle, variable: str, period: pd.Timedelta) -> str:
    return (
        f"{get_skill_subject(variable)} could be checked over only {format_duration(period)}, "
        "which is too little weather to tell skill from luck."
    )


def format_guided_skill_too_few_cases(
    style: MessageStyle, variable: str, case_count: int, required_count: int
) -> str:
    forecasts = format_count(case_count, "verified forecast")
    return (
        f"{get_skill_subject(variable)} has {forecasts} with guidance. A significance test "
        f"against the guidance needs at least {required_count:,}."
    )

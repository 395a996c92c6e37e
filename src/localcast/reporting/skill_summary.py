"""Renders the results of the skill tests as the sentences of the verdict."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import takewhile

from localcast.core.formatting import format_count, format_lead_time
from localcast.core.variables import get_variable
from localcast.reporting.messages.renderer import format_diagnostics
from localcast.reporting.messages.style import PYTHON_STYLE
from localcast.reporting.messages.verification import get_skill_subject
from localcast.verification.skill_tests import BEST_SIMPLE_BASELINE, SkillAssessment, SkillTest

GUIDED_REFERENCE_LABELS = {"guidance": "the raw weather model", "history": "history alone"}
TESTED_SCORE_LABELS = {"rmse": "RMSE", "brier": "Brier score"}


def format_verdict(
    skill: SkillAssessment | None, guided_skill: SkillAssessment | None, step: timedelta
) -> list[str]:
    """Return the sentences on the baselines, then those on the guidance. None is untested."""
    return [
        *(format_skill_assessment(skill, step) if skill else ()),
        *(format_guided_assessment(guided_skill) if guided_skill else ()),
    ]


def format_skill_assessment(assessment: SkillAssessment, step: timedelta) -> list[str]:
    """Return a paragraph per variable of a result of `assess_skill`."""
    texts = []
    for name in assessment.variables:
        diagnostics = [
            item for item in assessment.diagnostics if item.parameters["variable"] == name
        ]
        if diagnostics:
            texts.append(" ".join(format_diagnostics(diagnostics, PYTHON_STYLE)))
            continue
        climatology_tests = assessment.select_tests(name, "climatology")
        baseline_tests = assessment.select_tests(name, BEST_SIMPLE_BASELINE)
        text = _describe_significance(climatology_tests, baseline_tests, step)
        gains = _describe_gains(climatology_tests, baseline_tests, step)
        texts.append(f"{get_skill_subject(name)} {text}. {gains}".rstrip())
    return texts


def format_guided_assessment(assessment: SkillAssessment) -> list[str]:
    """Return a sentence per tested variable of a result of `assess_guided_skill`."""
    sentences = []
    for name in assessment.variables:
        clauses = [
            _describe_guided_gain(tests, label)
            for reference, label in GUIDED_REFERENCE_LABELS.items()
            if (tests := assessment.select_tests(name, reference))
        ]
        variable = get_variable(name)
        subject = "chance of rain" if variable.kind == "rain" else variable.label.lower()
        if clauses:
            sentences.append(f"Where it had guidance, the {subject} had {', and '.join(clauses)}.")
    return sentences


def _describe_guided_gain(tests: Sequence[SkillTest], reference_label: str) -> str:
    *lead_tests, pooled_test = tests
    direction = "less" if pooled_test.gain >= 0 else "more"
    leads = format_count(len(lead_tests), "lead")
    return (
        f"{abs(pooled_test.gain):.0%} {direction} error than {reference_label} "
        f"(beating it at {_count_wins(lead_tests)} of {leads})"
    )


def _describe_significance(
    climatology_tests: Sequence[SkillTest], baseline_tests: Sequence[SkillTest], step: timedelta
) -> str:
    """Return the predicate that states through which lead the model beats each reference."""
    horizon = len(baseline_tests)
    climatology_lead = len(_select_initial_wins(climatology_tests))
    baseline_lead = len(_select_initial_wins(baseline_tests))
    climatology_label = format_lead_time(climatology_lead, step)
    baseline_label = format_lead_time(baseline_lead, step)
    worse_count = sum(test.is_worse for test in baseline_tests)
    if baseline_lead and climatology_lead > baseline_lead:
        text = (
            f"beats the best simple forecast through {baseline_label}, and the seasonal normal "
            f"through {climatology_label}"
        )
    elif baseline_lead:
        text = f"beats the best simple forecast and the seasonal normal through {baseline_label}"
    else:
        win_count = _count_wins(baseline_tests)
        if win_count > horizon / 2:
            clause = (
                f"beats the best simple forecast at {win_count} of {horizon} leads, not the first"
            )
        elif worse_count == horizon:
            clause = "is worse than the best simple forecast"
        else:
            clause = "is not clearly better than the best simple forecast"
        if climatology_lead:
            text = f"beats the seasonal normal through {climatology_label}, but {clause}"
        else:
            first_label = format_lead_time(1, step)
            text = f"does not clearly beat the seasonal normal at {first_label}, and {clause}"
    last_lead = max(climatology_lead, baseline_lead)
    if last_lead < horizon and not _count_wins(climatology_tests[last_lead:]):
        text += "; after that, expect the seasonal normal" if last_lead else "; expect the normal"
    if 0 < worse_count < horizon:
        text += f". It is worse than a simple forecast at {worse_count} of {horizon} leads"
    return text


def _describe_gains(
    climatology_tests: Sequence[SkillTest], baseline_tests: Sequence[SkillTest], step: timedelta
) -> str:
    """Return the sizes of the gains that `_describe_significance` claims, or "" if it has none."""
    clauses = []
    if baseline_tests[0].is_better or _count_wins(baseline_tests) > len(baseline_tests) / 2:
        clauses.append(f"below the best simple forecast's by {_format_gains(baseline_tests, step)}")
    if climatology_tests[0].is_better:
        clauses.append(f"below the normal's by {_format_gains(climatology_tests, step)}")
    if not clauses:
        return ""
    return f"Its {TESTED_SCORE_LABELS[baseline_tests[0].score]} is {', and '.join(clauses)}."


def _format_gains(tests: Sequence[SkillTest], step: timedelta) -> str:
    """Format the gains at the first and the last lead at which a win is claimed."""
    wins = _select_initial_wins(tests) or [test for test in tests if test.is_better]
    gain_by_lead = {test.lead: test.gain for test in (wins[0], wins[-1]) if test.lead is not None}
    return " and ".join(
        f"{gain:.{0 if gain >= 0.0095 else 1}%} at {format_lead_time(lead, step)}"
        for lead, gain in gain_by_lead.items()
    )


def _select_initial_wins(tests: Sequence[SkillTest]) -> list[SkillTest]:
    """Return the tests that precede the first lead without a significant gain."""
    return list(takewhile(lambda test: test.is_better, tests))


def _count_wins(tests: Sequence[SkillTest]) -> int:
    return sum(test.is_better for test in tests)

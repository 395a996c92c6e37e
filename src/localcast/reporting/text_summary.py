"""A plain-language summary of one site's forecast."""

import numpy as np

from localcast.core.array_utils import FloatArray
from localcast.core.formatting import format_list
from localcast.core.variables import get_variable
from localcast.reporting.display_options import DisplayOptions, format_probability
from localcast.reporting.event_tables import describe_event_probability
from localcast.reporting.site_forecast import EventProbability, SiteForecast

# An event that was not requested is mentioned if it is likely, or possible and more probable than
# in the climatology by this ratio.
LIKELY_PROBABILITY, POSSIBLE_PROBABILITY = 0.5, 0.1
NOTABLE_PROBABILITY_RATIO = 1.5
NOTABLE_PROBABILITY_CHANGE = 0.05
NOTABLE_EXTREMUM_DEGREES = 2
"""A peak or dip is mentioned if it lies this many °C beyond both the first and the last value."""


def summarize_site_forecast(site: SiteForecast, display: DisplayOptions) -> list[str]:
    """Return sentences that compare the forecast with climatology, then any notable events."""
    sentences, dates, variables = [], display.format_dates(site.valid_times), site.variables
    names = [name for name in variables if get_variable(name).kind not in ("rain", "direction")]
    if {"tmax", "tmin", "temp"} <= set(names):
        names.remove("temp")
    if names and display.is_daily:
        clauses = [_describe_first_day(name, variables[name], display) for name in names]
        sentences.append(f"On {dates[0]}, expect {format_list(clauses)}.")
    if names and display.is_daily and len(dates) > 1:
        clauses = [_describe_trend(name, variables[name]["mean"], dates, display) for name in names]
        sentences.append(f"By {dates[-1]}, {format_list(clauses)}.")
    if not display.is_daily:
        sentences += [_describe_extremes(name, variables[name], dates, display) for name in names]
    if "precip" in variables:
        sentences.append(_describe_wet_probability(variables["precip"], dates))
    sentences += _describe_guidance_end(site, dates)
    return sentences + [
        describe_event_probability(forecast, site.valid_times, display)
        for forecast in site.event_probabilities
        if _is_notable(forecast)
    ]


def _describe_guidance_end(site: SiteForecast, dates: list[str]) -> list[str]:
    """Return a sentence if the guidance ends early, since that resembles a change of weather."""
    guided_indices = np.flatnonzero(() if site.is_guided is None else site.is_guided.any(0))
    if not len(guided_indices) or guided_indices[-1] == len(dates) - 1:
        return []
    return [
        f"The weather model's guidance ends on {dates[guided_indices[-1]]}. Later values come from "
        "local history alone, so a shift toward normal there need not be a change in the weather."
    ]


def _is_notable(forecast: EventProbability) -> bool:
    if forecast.event.kind != "standard":
        return forecast.event.kind == "requested"
    probability = forecast.probability[-1]
    elevated_probability = NOTABLE_PROBABILITY_RATIO * forecast.climatological_probability[-1]
    return bool(
        probability >= LIKELY_PROBABILITY
        or probability >= max(POSSIBLE_PROBABILITY, elevated_probability)
    )


def _describe_first_day(name: str, arrays: dict[str, FloatArray], display: DisplayOptions) -> str:
    variable, mean = get_variable(name), arrays["mean"][0]
    article = "a " if variable.kind == "temperature" else ""
    quantity = display.format_quantity(name, mean)
    anomaly = _describe_anomaly(name, mean - arrays["climatological_mean"][0], display)
    return f"{article}{variable.label.lower()} of about {quantity} ({anomaly})"


def _describe_trend(name: str, means: FloatArray, dates: list[str], display: DisplayOptions) -> str:
    """Describe the change from the first to the last lead, and any notable peak or dip between."""
    variable = get_variable(name)
    first, last = (display.format_quantity(name, mean) for mean in means[[0, -1]])
    excess = means - np.clip(means, *np.sort(means[[0, -1]]))
    extrema = []
    for index in sorted({int(excess.argmin()), int(excess.argmax())}):
        if variable.kind == "temperature" and abs(excess[index]) >= NOTABLE_EXTREMUM_DEGREES:
            noun = "peak" if excess[index] > 0 else "dip"
            quantity = display.format_quantity(name, means[index])
            extrema.append(f"a {noun} at {quantity} on {dates[index]}")
    if first == last:
        verb = "be back at" if extrema else "stay near"
    else:
        verb = "rise to" if means[-1] > means[0] else "fall to"
    suffix = f" (after {format_list(extrema)})" if extrema else ""
    return f"the {variable.label.lower()} should {verb} {last}{suffix}"


def _describe_extremes(
    name: str, arrays: dict[str, FloatArray], dates: list[str], display: DisplayOptions
) -> str:
    means, subject = arrays["mean"], get_variable(name).sentence_subject
    anomaly = _describe_anomaly(
        name, float(np.mean(means - arrays["climatological_mean"])), display
    )
    lowest, highest = (display.format_quantity(name, value) for value in (means.min(), means.max()))
    if lowest == highest:
        return f"{subject} should be about {lowest}. On the whole that is {anomaly}."
    return (
        f"{subject} should be lowest on {dates[means.argmin()]}, at about {lowest}, and highest on "
        f"{dates[means.argmax()]}, at about {highest}. On the whole it is {anomaly}."
    )


def _describe_wet_probability(arrays: dict[str, FloatArray], dates: list[str]) -> str:
    probabilities = arrays["wet_probability"]
    first, last, peak_index = probabilities[0], probabilities[-1], int(probabilities.argmax())
    climatology = format_probability(arrays["climatological_wet_probability"][0])
    text = (
        f"The chance of rain on {dates[0]} is {format_probability(first)} (usually {climatology})"
    )
    if probabilities[peak_index] > max(first, last) + NOTABLE_PROBABILITY_CHANGE:
        peak = format_probability(probabilities[peak_index])
        text += f", and it is highest on {dates[peak_index]}, at {peak}"
    elif abs(last - first) > NOTABLE_PROBABILITY_CHANGE:
        text += f", {'rising' if last > first else 'falling'} to {format_probability(last)}"
    return text + "."


def _describe_anomaly(name: str, anomaly: float, display: DisplayOptions) -> str:
    magnitude = display.format_quantity(name, abs(anomaly), is_difference=True)
    if magnitude == display.format_quantity(name, 0, is_difference=True):
        return "as usual"
    return f"{magnitude} {'above' if anomaly > 0 else 'below'} normal"

"""Time zone abbreviations and their UTC offsets."""

import re

_AMBIGUOUS_OFFSET_HOURS = {"ist": (5.5, 1, 2), "cst": (-6, 8), "bst": (1, 6), "ast": (-4, 3)}
UTC_OFFSET_HOURS: dict[str, tuple[float, ...]] = _AMBIGUOUS_OFFSET_HOURS | {
    abbreviation: (hours,)
    for hours, abbreviations in {
        -10: "hst",
        -9: "akst",
        -8: "pst akdt",
        -7: "mst pdt",
        -6: "mdt",
        -5: "est cdt",
        -4: "edt",
        -3: "brt adt",
        0: "utc gmt",
        1: "cet mez",
        2: "cest mesz eet sast",
        3: "eest msk",
        5: "pkt",
        5.75: "npt",
        7: "ict wib",
        8: "awst hkt sgt",
        9: "jst kst",
        9.5: "acst",
        10: "aest",
        10.5: "acdt",
        11: "aedt",
        12: "nzst",
        13: "nzdt",
    }.items()
    for abbreviation in abbreviations.split()
}
"""The UTC offsets that each abbreviation can denote."""
DAYLIGHT_SAVING_ZONES = {
    abbreviation: zone
    for zone, abbreviations in {
        "America/Anchorage": "akst akdt",
        "America/Los_Angeles": "pst pdt",
        "America/Denver": "mst mdt",
        "America/Chicago": "cst cdt",
        "America/New_York": "est edt",
        "Europe/London": "bst",
        "Europe/Berlin": "cet cest mez mesz",
        "Europe/Athens": "eet eest",
        "Australia/Sydney": "aest aedt",
        "Pacific/Auckland": "nzst nzdt",
    }.items()
    for abbreviation in abbreviations.split()
}
"""Files also use these abbreviations for a local time that observes daylight saving time."""
ZONE_ABBREVIATION_PATTERN = rf"(?<![a-z])(?:{'|'.join(UTC_OFFSET_HOURS)})(?![a-z])"
ZONE_NAME_PATTERN = r"(?:africa|america|asia|atlantic|australia|europe|indian|pacific|us)/[\w/-]+"
UTC_OFFSET_PATTERN = r"(?:utc|gmt) ?[+-]\d\d?(?:[:.]?\d\d?)?"


def find_zone_text(text: str) -> str | None:
    """Return the offset, IANA name or abbreviation that a header states, in lower case."""
    text = text.lower().replace("−", "-")
    if match := re.search(UTC_OFFSET_PATTERN, text) or re.search(ZONE_NAME_PATTERN, text):
        return match[0]
    abbreviations = list(dict.fromkeys(re.findall(ZONE_ABBREVIATION_PATTERN, text)))
    zones = {DAYLIGHT_SAVING_ZONES.get(name) for name in abbreviations} - {None}
    if len(abbreviations) > 1 and len(zones) == 1:
        return zones.pop()
    return abbreviations[0] if abbreviations else None


def resolve_abbreviation_offsets(abbreviations: set[str]) -> dict[str, float]:
    """Return the offset in hours of each abbreviation of one column that is unambiguous there.

    An ambiguous one resolves to the offset one hour from an unambiguous one, as BST does with GMT.
    """
    candidates = {name: UTC_OFFSET_HOURS[name] for name in abbreviations & UTC_OFFSET_HOURS.keys()}
    unambiguous = {offsets[0] for offsets in candidates.values() if len(offsets) == 1}
    return {
        name: offset
        for name, offsets in candidates.items()
        for offset in offsets
        if len(offsets) == 1 or any(abs(offset - other) == 1 for other in unambiguous)
    }

"""The flags that quality control assigns to rejected values."""

from enum import IntEnum


class QualityFlag(IntEnum):
    """The reason why a value was rejected. In a flag array, 0 marks a valid value."""

    MISSING_CODE = 1
    NOT_NUMERIC = 2
    PROVIDER_REJECTED = 3
    SUPERSEDED = 4
    INCOMPLETE = 5
    OUT_OF_RANGE = 6
    CROSSED_EXTREMES = 7
    STUCK_SENSOR = 8
    SPIKE = 9
    MULTI_STEP_TOTAL = 10


QUALITY_FLAG_LABELS = {
    QualityFlag.MISSING_CODE: "code for missing",
    QualityFlag.NOT_NUMERIC: "not a number",
    QualityFlag.PROVIDER_REJECTED: "flagged by the provider",
    QualityFlag.SUPERSEDED: "conflicts with a later row",
    QualityFlag.INCOMPLETE: "too few readings",
    QualityFlag.OUT_OF_RANGE: "impossible",
    QualityFlag.CROSSED_EXTREMES: "Tmin above Tmax",
    QualityFlag.STUCK_SENSOR: "stuck sensor",
    QualityFlag.SPIKE: "spike",
    QualityFlag.MULTI_STEP_TOTAL: "total of several steps",
}
"""The label of each flag in tables and messages."""

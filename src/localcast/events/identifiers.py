"""Stable identifiers of what an event computes, on which archived probabilities are joined.

An identifier is a hash of the canonical form of the event's expression on one lead window. Each
window has its own, since a new horizon keeps "frost at lead 1" but redefines "frost at any lead".

Archives store identifiers, so any change to the canonical form needs a new `IDENTIFIER_VERSION`
and an archive migration.
"""

import hashlib
import json
from collections.abc import Iterable
from typing import NamedTuple

from localcast.core.formatting import ANY_LEAD_LABEL
from localcast.events.expressions import BooleanExpression, Condition, Event, Term

IDENTIFIER_VERSION = 1
HASH_DIGIT_COUNT = 16
THRESHOLD_DIGIT_COUNT = 6
"""Significant digits. Archive format 1 recorded named events' thresholds to this precision."""


class _Junction(NamedTuple):
    """An unordered conjunction or disjunction. A string operand is a serialized comparison."""

    operator: str
    operands: frozenset["_Junction | str"]


def compute_event_identifiers(event: Event) -> dict[str, str]:
    """Return the identifier of each of `event.windows_by_label`, such as "v1:0123456789abcdef"."""
    digests = {
        label: hashlib.sha256(text.encode("ascii")).hexdigest()[:HASH_DIGIT_COUNT]
        for label, text in serialize_event(event).items()
    }
    return {label: f"v{IDENTIFIER_VERSION}:{digest}" for label, digest in digests.items()}


def serialize_event(event: Event) -> dict[str, str]:
    """Return the canonical form of each of `event.windows_by_label`, as an S-expression.

    Thresholds are metric. The order, repetition and nesting of operands do not affect the result.
    """
    nodes = {
        window.label: _normalize_expression(event.expression, window_index)
        for window_index, window in enumerate(event.windows)
    }
    if event.has_union_window:
        nodes[ANY_LEAD_LABEL] = _join_operands("or", nodes.values())
    return {label: _serialize_node(node) for label, node in nodes.items()}


def _normalize_expression(expression: BooleanExpression, window_index: int) -> _Junction | str:
    if isinstance(expression, Condition):
        term = _serialize_term(expression.term, window_index)
        # Adding 0.0 turns -0.0 into 0.0.
        comparisons = (
            f"({symbol} {term} {bound + 0.0:.{THRESHOLD_DIGIT_COUNT}g})"
            for symbol, bound in expression.bounds
        )
        return _join_operands("and", comparisons)
    operands = (_normalize_expression(operand, window_index) for operand in expression.operands)
    return _join_operands(expression.operator, operands)


def _serialize_term(term: Term, window_index: int) -> str:
    """Serialize only what affects the value: a normal has no leads, and one lead no reduction."""
    series = f"({term.measure} {json.dumps(term.variable)})"
    if term.measure in ("highest_normal", "lowest_normal"):
        return series
    first, last = term.windows[window_index if len(term.windows) > 1 else 0]
    if first == last:
        return f"(at {series} {first})"
    return f"({term.reduction} {series} {first} {last})"


def _join_operands(operator: str, operands: Iterable[_Junction | str]) -> _Junction | str:
    """Return the junction of `operands`, flattened, or the operand itself if there is only one."""
    flattened: set[_Junction | str] = set()
    for operand in operands:
        if isinstance(operand, _Junction) and operand.operator == operator:
            flattened |= operand.operands
        else:
            flattened.add(operand)
    return _Junction(operator, frozenset(flattened)) if len(flattened) > 1 else flattened.pop()


def _serialize_node(node: _Junction | str) -> str:
    if isinstance(node, str):
        return node
    return f"({node.operator} {' '.join(sorted(map(_serialize_node, node.operands)))})"

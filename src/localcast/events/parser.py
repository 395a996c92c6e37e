"""The parser of event expressions. It converts Python's syntax tree and never executes it."""

import ast
import re
import unicodedata
import warnings
from dataclasses import dataclass, replace
from itertools import pairwise
from math import isfinite
from typing import cast, get_args

from localcast.core.errors import InputError
from localcast.core.formatting import format_list
from localcast.core.options import Option
from localcast.core.variables import DAY, VARIABLES, get_variable
from localcast.data.units import convert_units, parse_unit
from localcast.events.expressions import (
    REDUCTIONS,
    BooleanExpression,
    BooleanOperation,
    Condition,
    LeadWindow,
    Measure,
    Term,
)
from localcast.features.calendar import count_steps
from localcast.features.task import ForecastTask

MAX_NESTING_DEPTH = 20
COMPARISON_OPERATORS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
MEASURE_FUNCTIONS = get_args(Measure)[1:]
DAILY_EXTREME_REDUCTIONS = {"tmin": "min", "tmax": "max"}
"""The reductions that derive the daily extremes from sub-daily `temp`."""
OPERATOR_ALIASES = {"≥": ">=", "≤": "<=", "−": "-", "–": "-", "=>": ">=", "=<": "<=", "&&": " and "}
VARIABLE_ALIASES = {"rain": "precip", "low": "tmin", "high": "tmax", "temperature": "temp"}
QUANTITY_PATTERN = r"(?<![\w.])(\d+\.?\d*|\.\d+)\s*(?!and\b|or\b|e[-+]?\d)([°%][a-z]*|[a-z][a-z/]*)"
"""A number followed by a unit."""
AMBIGUOUS_UNITS = {"degC": ("F", "C"), "mm": ("in", "mm"), "m/s": ("mph", "m/s")}
"""For each unit that the option `imperial` replaces: the imperial and the metric symbol."""
SYNTAX_HINT = (
    'Write a comparison such as "tmin < 0" or "sum(precip[1:3]) >= 20", or several with "and".'
)


class VariableNotForecastError(InputError):
    """The expression is valid, but refers to a variable that is not a target of the model."""


def normalize_expression(text: str) -> str:
    """Return `text` in lower case, with ASCII operators, single spaces and decimal points."""
    text = unicodedata.normalize("NFKC", text.replace("º", "°")).lower()
    for alias, symbol in OPERATOR_ALIASES.items():
        text = text.replace(alias, symbol)
    return re.sub(r"(?<=\d),(?=\d\d?(?![\d\]]))", ".", " ".join(text.split()))


def parse_expression(
    text: str, task: ForecastTask, use_daily_windows: bool, require_units: bool = False
) -> tuple[BooleanExpression, tuple[LeadWindow, ...]]:
    """Parse normalized `text` into an expression tree and the windows on which it is evaluated.

    A variable outside a reduction is evaluated at each step or, if `use_daily_windows`, on each 24
    hours from the issue time. For `require_units`, see `convert_threshold`.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(re.sub(QUANTITY_PATTERN, r'\1*"\2"', text), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise InputError(SYNTAX_HINT) from None
    identifiers = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    derived_extremes = DAILY_EXTREME_REDUCTIONS.keys() - task.targets
    use_daily_windows |= any(
        VARIABLE_ALIASES.get(name, name) in derived_extremes for name in identifiers
    )
    window_steps = count_steps(1, task.step) if use_daily_windows else 1
    expression = _ExpressionParser(task, window_steps, require_units).parse_boolean(tree, 0)
    terms = [term for term in expression.iter_terms() if term.measure in ("value", "anomaly")]
    if not terms:
        raise InputError(f"It compares only normals, and no forecast value. {SYNTAX_HINT}")
    window_sequences = {term.windows for term in terms if len(term.windows) > 1}
    if len(window_sequences) > 1:
        raise InputError(
            "Its comparisons cover different leads. Use the same leads in each, or min or max."
        )
    if window_sequences:
        return expression, window_sequences.pop()
    first_leads, last_leads = zip(*(term.windows[0] for term in terms), strict=True)
    return expression, (LeadWindow(min(first_leads), max(last_leads)),)


@dataclass(frozen=True)
class _ExpressionParser:
    """A recursive-descent converter from `ast` nodes to the expression tree."""

    task: ForecastTask
    window_steps: int
    """The length of the windows of a variable outside a reduction."""
    require_units: bool

    def parse_boolean(self, node: ast.expr, depth: int) -> BooleanExpression:
        if depth > MAX_NESTING_DEPTH:
            raise InputError(f"It nests over {MAX_NESTING_DEPTH} levels deep. Use fewer brackets.")
        match node:
            case ast.BoolOp(operator, operand_nodes):
                operands = tuple(self.parse_boolean(child, depth + 1) for child in operand_nodes)
                return BooleanOperation("and" if isinstance(operator, ast.And) else "or", operands)
            case ast.Compare(left, operators, comparators) if all(
                type(comparison) in COMPARISON_OPERATORS for comparison in operators
            ):
                symbols = [COMPARISON_OPERATORS[type(comparison)] for comparison in operators]
                conditions = [
                    self.parse_comparison(*sides, symbol)
                    for sides, symbol in zip(pairwise([left, *comparators]), symbols, strict=True)
                ]
                if len({condition.term for condition in conditions}) > 1:
                    raise InputError(SYNTAX_HINT)
                bounds = tuple(condition.bounds[0] for condition in conditions)
                return Condition(conditions[0].term, bounds)
            case ast.Compare():
                raise InputError('Compare with <, <=, > or >=. A dry day is "precip < 1".')
        raise InputError(SYNTAX_HINT)

    def parse_comparison(self, left: ast.expr, right: ast.expr, symbol: str) -> Condition:
        if _parse_quantity(left):
            left, right, symbol = right, left, symbol.translate(str.maketrans("<>", "><"))
        term, quantity = self.parse_term(left), _parse_quantity(right)
        if not quantity:
            raise InputError(f"One side of a comparison must be a number. {SYNTAX_HINT}")
        is_difference = term.measure == "anomaly"
        threshold = convert_threshold(*quantity, term.variable, self.require_units, is_difference)
        return Condition(term, ((symbol, threshold),))

    def parse_term(self, node: ast.expr) -> Term:
        match node:
            case ast.Call(ast.Name(function), [argument], []) if function in REDUCTIONS:
                variable, window = self.parse_subscript(argument)
                if variable not in self.task.targets:
                    full_horizon = LeadWindow(1, self.task.horizon)
                    if DAILY_EXTREME_REDUCTIONS[variable] != function or window != full_horizon:
                        raise InputError(
                            f"The model does not forecast {variable}, so {function} cannot be "
                            "applied to it. Use temp."
                        )
                    variable = "temp"
                return Term(variable, function, (window,))
            case ast.Call(
                ast.Name(function), [ast.Name() | ast.Subscript() | ast.Call() as argument], []
            ) if function in MEASURE_FUNCTIONS:
                term = self.parse_term(argument)
                if get_variable(term.variable).kind == "rain" or term.measure != "value":
                    raise InputError(f"{function} takes a variable other than rain, such as tmax.")
                # Hourly normals do not give the normal daily extremes, so the mean anomaly is used.
                reduction = term.reduction if isinstance(argument, ast.Call) else "mean"
                return replace(term, measure=cast(Measure, function), reduction=reduction)
            case ast.Call():
                functions = format_list([*REDUCTIONS, *MEASURE_FUNCTIONS], 9)
                raise InputError(f"The functions are {functions}. {SYNTAX_HINT}")
        variable, (first, last) = self.parse_subscript(node)
        length = min(self.window_steps, last - first + 1)
        starts = range(first, last - length + 2, length)
        windows = tuple(LeadWindow(start, start + length - 1) for start in starts)
        target = variable if variable in self.task.targets else "temp"
        return Term(target, get_variable(variable).aggregation, windows)

    def parse_subscript(self, node: ast.expr) -> tuple[str, LeadWindow]:
        """Parse `name`, `name[lead]` or `name[first:last]` into a variable and its leads."""
        horizon = self.task.horizon
        match node:
            case ast.Name(name):
                return self.resolve_variable(name), LeadWindow(1, horizon)
            case ast.Subscript(ast.Name(name), ast.Slice(first, last, None)):
                bounds = [first or ast.Constant(1), last or ast.Constant(horizon)]
            case ast.Subscript(ast.Name(name), lead):
                bounds = [lead, lead]
            case _:
                raise InputError(SYNTAX_HINT)
        match bounds:
            case [ast.Constant(int(start)), ast.Constant(int(end))] if 1 <= start <= end <= horizon:
                return self.resolve_variable(name), LeadWindow(start, end)
        raise InputError(
            f"Leads are steps from 1 to this model's horizon, {horizon}, with both ends included. "
            f"Write [1] or [1:{horizon}], or train with a longer ",
            Option("horizon"),
            ".",
        )

    def resolve_variable(self, name: str) -> str:
        """Return the target that the identifier `name` refers to, or a derivable daily extreme."""
        targets = self.task.targets
        targets_by_identifier = {
            re.sub(r"\W+", "_", normalize_expression(target)).strip("_"): target
            for target in targets
        }
        variable = targets_by_identifier.get(name) or VARIABLE_ALIASES.get(name, name)
        is_derivable = (
            variable in DAILY_EXTREME_REDUCTIONS and "temp" in targets and self.task.step < DAY
        )
        if variable not in targets and not is_derivable:
            identifiers = format_list(list(targets_by_identifier), 12)
            message = f"The model forecasts {identifiers}, not {name}. Use one of those"
            if variable in VARIABLES:
                raise VariableNotForecastError(
                    f"{message}, or train with {variable} in ", Option("targets"), "."
                )
            raise VariableNotForecastError(f"{message}.")
        if get_variable(variable).kind == "direction":
            raise InputError(
                f"{variable} is a direction, which cannot be compared with a threshold. Use "
                "another variable."
            )
        return variable


def _parse_quantity(node: ast.expr) -> tuple[float, str] | None:
    """Return a finite number and its unit ("" if absent), or None if `node` is not a number."""
    match node:
        case ast.BinOp(operand, ast.Mult(), ast.Constant(str(unit))) if quantity := _parse_quantity(
            operand
        ):
            return quantity[0], unit
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, ast.Constant() as operand) if (
            quantity := _parse_quantity(operand)
        ):
            return -quantity[0] if isinstance(sign, ast.USub) else quantity[0], ""
        case ast.Constant(int(value) | float(value)) if abs(value) < 1e30 and isfinite(value):
            return float(value), ""
    return None


def convert_threshold(
    value: float, unit_text: str, name: str, require_units: bool, is_difference: bool = False
) -> float:
    """Convert a threshold of the variable `name` from `unit_text` to the variable's canonical unit.

    Without a unit the value is metric. If `require_units`, it is rejected instead wherever its
    imperial interpretation would differ.
    """
    variable = get_variable(name)
    is_temperature = variable.kind == "temperature"
    if not unit_text or (unit_text == "°" and is_temperature):
        is_unit_independent = value == 0 and (is_difference or not is_temperature)
        if require_units and variable.unit in AMBIGUOUS_UNITS and not is_unit_independent:
            imperial, metric = AMBIGUOUS_UNITS[variable.unit]
            raise InputError(
                "With ",
                Option("imperial", True),
                f", the threshold {value:g} of {name} needs its unit. Write "
                f'"{value:g} {imperial}" or "{value:g} {metric}".',
            )
        return value
    unit = parse_unit(unit_text, name) if variable.unit else None
    if not unit or (variable.kind == "rain" and "/" in unit):
        raise InputError(f"{unit_text} is not a unit of {name}. Omit the unit.")
    offset = convert_units(0.0, unit, variable.unit) if is_difference else 0
    return round(convert_units(value, unit, variable.unit) - offset, 6)

"""Every diagnostic and option in the source agrees with the formatters and the interfaces."""

import ast
import inspect
from collections import Counter
from pathlib import Path

import typer

import localcast
from localcast.api.data import ReadKwargs
from localcast.api.model import TrainKwargs
from localcast.cli.main import app
from localcast.core.options import Option
from localcast.reporting.messages.renderer import FORMATTERS

SOURCE_DIRECTORY = Path(localcast.__file__).parent
SYNTAX_TREES = {
    path.relative_to(SOURCE_DIRECTORY).as_posix(): ast.parse(path.read_text("utf-8"))
    for path in SOURCE_DIRECTORY.rglob("*.py")
}
CLI_ONLY_OPTIONS = {"scheduler"}


def iter_calls(*function_names):
    """Yield the path and node of each call of a function or method with a positional argument."""
    for path, tree in SYNTAX_TREES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.Call) and node.args:
                name = getattr(node.func, "id", None) or getattr(node.func, "attr", None)
                if name in function_names:
                    yield path, node


def list_string_literals(node):
    """Return the strings that a literal or a conditional expression can evaluate to."""
    if isinstance(node, ast.IfExp):
        return list_string_literals(node.body) + list_string_literals(node.orelse)
    return [node.value] if isinstance(node, ast.Constant) else []


def test_every_diagnostic_has_a_formatter_with_the_same_parameters():
    mismatches, checked_count = [], 0
    for path, call in iter_calls("Diagnostic"):
        keywords = {keyword.arg for keyword in call.keywords}
        for code in list_string_literals(call.args[0]):
            checked_count += 1
            if code not in FORMATTERS:
                mismatches.append(f"{path}:{call.lineno}: {code} has no formatter")
                continue
            _, *expected = inspect.signature(FORMATTERS[code]).parameters
            # The keyword None is a `**mapping`, which may supply the remaining parameters.
            has_mapping = None in keywords
            if not (keywords - {None} <= {*expected} if has_mapping else keywords == {*expected}):
                mismatches.append(f"{path}:{call.lineno}: {code} has {keywords}, not {expected}")
    assert not mismatches
    assert checked_count > 100


def test_every_formatter_is_used():
    used_codes = set()
    for path, call in iter_calls("Diagnostic"):
        # A code that is passed in a variable must be a literal elsewhere in the same module.
        used_codes.update(
            list_string_literals(call.args[0])
            or (n.value for n in ast.walk(SYNTAX_TREES[path]) if isinstance(n, ast.Constant))
        )
    assert not FORMATTERS.keys() - used_codes


def test_every_formatter_is_defined_once_and_registered():
    definition_counts = Counter(
        node.name.removeprefix("format_")
        for path, tree in SYNTAX_TREES.items()
        if path.startswith("reporting/messages/") and not path.endswith("/renderer.py")
        for node in tree.body
        if isinstance(node, ast.FunctionDef) and node.name.startswith("format_")
    )
    assert definition_counts == Counter(FORMATTERS.keys())


def test_every_option_in_a_message_is_a_keyword_and_a_flag():
    functions = [localcast.fetch, localcast.run, localcast.update, localcast.compare]
    keywords = {name for function in functions for name in inspect.signature(function).parameters}
    keywords |= ReadKwargs.__optional_keys__ | TrainKwargs.__optional_keys__ | CLI_ONLY_OPTIONS
    commands = typer.main.get_command(app).commands.values()
    flags = {flag for command in commands for option in command.params for flag in option.opts}
    references = [
        (f"{path}:{call.lineno}", name)
        for path, call in iter_calls("Option", "format_option")
        if not path.startswith("cli/")
        for name in list_string_literals(call.args[0])
    ]
    assert len(references) > 100
    assert not [
        (location, name)
        for location, name in references
        if name not in keywords or Option(name).format("cli") not in flags
    ]

"""Fixtures of the network tests."""

import pytest

from localcast.core import parallel


@pytest.fixture
def use_core_count():
    """A function that sets the core budget of `imap_threads`, whatever the machine has."""
    original_context = parallel._task_context.get()
    yield lambda count: parallel._task_context.set(original_context._replace(core_count=count))
    parallel._task_context.set(original_context)

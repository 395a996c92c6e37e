import diskcache
import mock_services
import pytest

from localcast.providers.rate_limit import REQUEST_LOG_KEY


@pytest.fixture(autouse=True)
def services(tmp_path):
    """The loopback mock of every provider. Its current time is 2025-03-10 07:00 UTC."""
    with mock_services.serve_mock_services(tmp_path) as services:
        yield services


@pytest.fixture
def load_cached_responses(tmp_path):
    """A function that returns the entries of the response cache, by key."""

    def load_entries():
        with diskcache.Cache(tmp_path / "cache" / "providers") as cache:
            return {key: cache[key] for key in cache if key != REQUEST_LOG_KEY}

    return load_entries

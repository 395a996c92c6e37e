import gzip
import hashlib
import os
from contextlib import closing
from datetime import timedelta
from unittest import mock

import diskcache
import numpy as np
import pytest
from mock_services import DAY

from localcast.providers.disk_cache import DiskCache
from localcast.providers.response_cache import ResponseCache

URL = "http://127.0.0.1/path?query"
KEY = hashlib.sha256(URL.encode()).hexdigest()
MAX_AGE = timedelta(days=30)


@pytest.fixture
def cache(services, tmp_path):
    with closing(DiskCache(tmp_path)) as storage:
        yield ResponseCache(storage, services)


def test_entry_expires_by_the_clock_and_stays_available_as_stale(services, cache):
    cache.store_response(URL, b"body")
    services.now += 29 * DAY
    assert cache.load_response(URL, MAX_AGE) == b"body"
    services.now += DAY
    assert cache.load_response(URL, MAX_AGE) is None
    assert cache.load_response(URL, timedelta.max) == b"body"


@pytest.mark.parametrize("byte_count", [0, 4, 20])
def test_truncated_entry_is_a_cache_miss(cache, byte_count):
    cache.store_response(URL, b"body")
    cache.storage.store_bytes(KEY, cache.storage.load_bytes(KEY)[:byte_count])
    assert cache.load_response(URL, MAX_AGE) is None


def test_pickled_entry_is_a_cache_miss_and_is_not_unpickled(cache, tmp_path):
    with diskcache.Cache(tmp_path / "providers") as default_cache:
        default_cache[KEY] = ["a list"]
    with mock.patch("pickle.load") as load_pickle:
        assert cache.load_response(URL, MAX_AGE) is None
    load_pickle.assert_not_called()


def test_file_of_an_earlier_release_is_migrated_with_its_age(services, cache, tmp_path):
    path = tmp_path / f"{KEY}.gz"
    path.write_bytes(gzip.compress(b"body"))
    os.utime(path, (0, (services.now - 29 * DAY).timestamp()))
    assert cache.load_response(URL, MAX_AGE) == b"body"
    assert not path.exists()
    assert cache.load_response(URL, MAX_AGE) == b"body"
    services.now += 2 * DAY
    assert cache.load_response(URL, MAX_AGE) is None


def test_oldest_entries_are_evicted_at_the_size_limit(tmp_path):
    value = np.random.default_rng(0).bytes(50_000)
    with closing(DiskCache(tmp_path, max_bytes=1_000_000)) as storage:
        for index in range(60):
            assert storage.store_bytes(str(index), value)
        assert storage.load_bytes("0") is None
        assert storage.load_bytes("59") == value
    assert sum(path.stat().st_size for path in tmp_path.rglob("cache.db*")) <= 1_000_000


def test_database_with_corrupt_pages_is_replaced(tmp_path):
    with closing(DiskCache(tmp_path)) as storage:
        storage.store_bytes("key", bytes(100_000))
    (path,) = tmp_path.rglob("*.db")
    path.write_bytes(path.read_bytes()[:-50_000] + b"\xff" * 50_000)
    with closing(DiskCache(tmp_path)) as storage, storage.lock_writes():
        assert storage.load_bytes("key") is None
    with closing(DiskCache(tmp_path)) as storage:
        assert storage.store_bytes("key", b"value")
        assert storage.load_bytes("key") == b"value"

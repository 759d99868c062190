"""A converter with a cache of its own."""

import pytest

from harness.sources.convert import Converter
from harness.sources.workers import Workers


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="module")
def workers():
    with Workers(1) as shared:
        yield shared


@pytest.fixture
def convert(workers, tmp_path):
    return Converter({}, tmp_path, workers).convert

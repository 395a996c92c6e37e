"""Locations of test data and documentation, independent of where a test module is."""

from pathlib import Path

TESTS_DIRECTORY = Path(__file__).parent
REPOSITORY_ROOT = TESTS_DIRECTORY.parent
DOCS_DIRECTORY = REPOSITORY_ROOT / "docs"
STORED_MODELS_DIRECTORY = TESTS_DIRECTORY / "stored"
ARCHIVES_DIRECTORY = TESTS_DIRECTORY / "archives"

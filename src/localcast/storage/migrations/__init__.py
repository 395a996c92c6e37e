"""Migrations of the content of `model.json`, one format version at a time."""

from localcast.core.schema import Arrays
from localcast.storage.migrations import format_7, formats_2_to_6
from localcast.storage.migrations.formats_2_to_6 import Content

MIGRATIONS = (*formats_2_to_6.MIGRATIONS, format_7.migrate_to_format_7)
FORMAT_VERSION = len(MIGRATIONS) + 1


def migrate(content: Content, arrays: Arrays, version: int) -> None:
    """Convert `content` and `arrays` in place, from the format `version` to the current one."""
    for migration in MIGRATIONS[version - 1 :]:
        migration(content, arrays)

"""Training settings as a TOML file."""

import tomllib
from dataclasses import asdict, fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import tomli_w

from localcast.core.config import Settings
from localcast.core.errors import InputError
from localcast.core.options import Option

SETTING_KEYS = (*(field.name for field in fields(Settings)), "device")
MAX_FILE_BYTES = 1_000_000
HEADER_COMMENT = "# To train again: --config, with the same data and reading options.\n"


def read_settings_file(path: Path) -> dict[str, Any]:
    """Return keyword arguments for training. Keys ignore case, and may have `-` for `_`."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"it is over {MAX_FILE_BYTES:,} bytes")
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(
            Option("config", str(path)),
            f" cannot be read: {getattr(error, 'strerror', None) or error}. Give a TOML file in "
            'UTF-8, with lines such as cell = "gru" and width = 64.',
        ) from None
    settings: dict[str, Any] = {}
    for raw_key, value in table.items():
        key = raw_key.lower().replace("-", "_")
        if key not in SETTING_KEYS:
            matches = get_close_matches(key, SETTING_KEYS, 1, 0.7)
            suggestion = f" Did you mean {matches[0]}?" if matches else ""
            entry = f"section [{raw_key}]" if isinstance(value, dict) else f"key {raw_key}"
            raise InputError(
                f"{path} has an unknown {entry}.{suggestion} The keys, under no section, are "
                f"{', '.join(SETTING_KEYS)}."
            )
        if key in settings:
            raise InputError(f"{path} gives {key} twice. Keep one.")
        settings[key] = value
    return settings


def format_settings_file(settings: Settings) -> str:
    """Return the TOML text that `read_settings_file` converts back to `settings`."""
    values = {key: value for key, value in asdict(settings).items() if value is not None}
    return HEADER_COMMENT + tomli_w.dumps(values)

"""Downloads models from the Hugging Face Hub. Only a model's two data files are ever fetched."""

import logging
import re
from pathlib import Path, PurePosixPath

from localcast.core.errors import InputError, require_extra
from localcast.storage.model_directory import (
    METADATA_FILENAME,
    WEIGHTS_FILENAME,
    make_not_a_model_error,
)

logger = logging.getLogger(__name__)

HUB_URI_SCHEME = "hf://"
MAX_MODEL_BYTES = 2 * 1024**3
METADATA_TIMEOUT_SECONDS = 30
_MODEL_FILENAMES = (METADATA_FILENAME, WEIGHTS_FILENAME)
_REPOSITORY_PATTERN = re.compile(r"(\w[\w.-]*/\w[\w.-]*)/?(?:@(\w[\w./-]*))?")


def download_model(uri: str) -> Path:
    """Download `hf://owner/name` or `hf://owner/name@revision`, and return its cache directory.

    If the file sizes cannot be checked because the Hub is unreachable, only the cache is used.
    """
    match = _REPOSITORY_PATTERN.fullmatch(uri.removeprefix(HUB_URI_SCHEME))
    if not match:
        raise InputError(f"A model on the Hub is named {HUB_URI_SCHEME}owner/name, not {uri}.")
    require_extra("huggingface_hub", "hub", f"Opening {uri}")
    from huggingface_hub import errors, snapshot_download

    repository_id, revision = match.groups()
    connection_error = _check_repository(uri, repository_id, revision)
    try:
        directory = snapshot_download(
            repository_id,
            revision=revision,
            allow_patterns=[*_MODEL_FILENAMES, *(f"model/{name}" for name in _MODEL_FILENAMES)],
            # Without this, a second request that succeeds would download files of unchecked size.
            local_files_only=connection_error is not None,
        )
    except Exception as error:
        # A gated model's file list is public, so only the download is denied.
        for candidate in (error, error.__cause__):
            if isinstance(candidate, errors.GatedRepoError | errors.DisabledRepoError):
                raise _build_access_error(uri, candidate) from None
        cause = str(connection_error or error).strip().partition("\n")[0]
        raise OSError(
            f"{uri} could not be fetched from the Hub ({cause}). Try again later"
        ) from None
    return Path(directory)


def _check_repository(uri: str, repository_id: str, revision: str | None) -> Exception | None:
    """Validate the repository's file list, or return the error that prevented fetching it."""
    from huggingface_hub import HfApi, errors

    try:
        model_info = HfApi().model_info(
            repository_id, revision=revision, files_metadata=True, timeout=METADATA_TIMEOUT_SECONDS
        )
    except (errors.GatedRepoError, errors.DisabledRepoError) as error:
        raise _build_access_error(uri, error) from None
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError, errors.HFValidationError):
        raise InputError(
            f"The Hub has no model {uri} that you may read. Check the name; for a private one, "
            "run `hf auth login`."
        ) from None
    except Exception as error:
        # The type of a network error depends on the HTTP library of the huggingface_hub version.
        logger.info("The Hub is unreachable. Looking for %s in the local cache.", uri)
        return error
    _validate_file_list(uri, {file.rfilename: file.size or 0 for file in model_info.siblings or ()})
    return None


def _build_access_error(uri: str, error: Exception) -> InputError:
    from huggingface_hub import errors

    if isinstance(error, errors.DisabledRepoError):
        return InputError(f"{uri} has been disabled on the Hub. Ask its owner for a copy.")
    return InputError(
        f"{uri} is a gated model. Request access on its page on the Hub, then run "
        "`hf auth login` with that account."
    )


def _validate_file_list(uri: str, file_sizes: dict[str, int]) -> None:
    """Raise `InputError` unless the repository has a localcast model within `MAX_MODEL_BYTES`."""
    if not file_sizes.keys() & {METADATA_FILENAME, f"model/{METADATA_FILENAME}"}:
        raise make_not_a_model_error(uri, list(file_sizes))
    total_bytes = sum(
        size for name, size in file_sizes.items() if PurePosixPath(name).name in _MODEL_FILENAMES
    )
    if total_bytes > MAX_MODEL_BYTES:
        raise InputError(
            f"{uri} has {total_bytes:,} bytes, and the limit for a model is {MAX_MODEL_BYTES:,}."
        )

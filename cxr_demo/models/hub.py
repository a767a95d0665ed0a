"""Resolve a weights argument: a bundled set, a directory, or a Hugging Face Hub repository."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from cxr_demo.errors import CxrError, WeightsError
from cxr_demo.labels import MODEL_NAMES
from cxr_demo.models.serialization import BUNDLED_WEIGHTS_DIRECTORY, WEIGHTS_FILE_NAMES

if TYPE_CHECKING:
    from huggingface_hub.errors import HfHubHTTPError

BUNDLED_WEIGHTS = {
    "bundled": BUNDLED_WEIGHTS_DIRECTORY,
    "bundled-paper": BUNDLED_WEIGHTS_DIRECTORY.with_name("paper_weights"),
}
WEIGHTS_VARIABLE = "CXR_DEMO_WEIGHTS"
HUB_ID_PATTERN = re.compile(r"(?P<repo_id>\w[\w.-]*/\w[\w.-]*)(?:@(?P<revision>\S+))?")
METADATA_TIMEOUT_SECONDS = 10.0
_TRANSFER_TIMEOUT_SECONDS = 60.0

_logger = logging.getLogger(__name__)


def resolve_weights_directory(weights: str | os.PathLike[str] | None) -> Path:
    """Return the local directory of `weights`, and download it first if it is on the Hub.

    Args:
        weights: A key of `BUNDLED_WEIGHTS`, a directory, or `owner/name[@revision]`. Only a `str`
            can name a Hub repository. `None` means `$CXR_DEMO_WEIGHTS`, or else "bundled".

    Raises:
        WeightsError: The directory does not exist, or the download failed with no cached copy.
    """
    weights = weights or os.environ.get(WEIGHTS_VARIABLE) or BUNDLED_WEIGHTS_DIRECTORY
    directory = Path(weights).expanduser()
    # A user's own models in a directory named "bundled" take precedence over the name.
    if not any((directory / name).is_dir() for name in MODEL_NAMES):
        directory = BUNDLED_WEIGHTS.get(os.fspath(weights), directory)
    if directory.is_dir():
        return directory
    hub_id = HUB_ID_PATTERN.fullmatch(weights) if isinstance(weights, str) else None
    # A typo such as runs/modle is a missing directory, and must not be sent to the Hub.
    if not hub_id or Path(directory.parts[0]).is_dir():
        raise WeightsError(
            f"The weights directory {directory} does not exist. Expected a directory, "
            f"owner/name[@revision], or one of: {', '.join(BUNDLED_WEIGHTS)}."
        )
    return _download_weights(hub_id["repo_id"], hub_id["revision"])


@contextmanager
def translate_hub_errors(repo_id: str) -> Iterator[None]:
    """Convert any exception of the Hub client into a one-line `WeightsError` with a remedy."""
    from huggingface_hub import errors, get_session

    get_session().timeout = _TRANSFER_TIMEOUT_SECONDS  # The client has no default timeout.
    try:
        yield
    except CxrError:
        raise
    except errors.HfHubHTTPError as error:
        raise WeightsError(_describe_http_error(error, repo_id)) from None
    except errors.HFValidationError as error:
        raise WeightsError(str(error)) from None
    except Exception as error:  # The client does not wrap the errors of its HTTP library.
        raise WeightsError(
            f"The transfer with the Hub for {repo_id} failed or timed out "
            f"({type(error).__name__}: {str(error)[:150]}). Check the network and try again."
        ) from None


def _download_weights(repo_id: str, revision: str | None) -> Path:
    from huggingface_hub import HfApi, errors, snapshot_download

    def get_snapshot(local_files_only: bool) -> Path:
        return Path(
            snapshot_download(
                repo_id,
                revision=revision,
                allow_patterns=list(WEIGHTS_FILE_NAMES),
                local_files_only=local_files_only,
            )
        )

    with translate_hub_errors(repo_id):
        try:
            # `snapshot_download` alone hides an authorization error if the weights are cached.
            HfApi().model_info(repo_id, revision=revision, timeout=METADATA_TIMEOUT_SECONDS)
            return get_snapshot(local_files_only=False)
        except Exception as error:
            if not _is_transient_error(error):
                raise
            try:
                directory = get_snapshot(local_files_only=True)
            except errors.LocalEntryNotFoundError:  # Also raised for an incomplete snapshot.
                raise error from None
            if not isinstance(error, errors.OfflineModeIsEnabled):
                _logger.warning("The Hub is unavailable. Using the cached copy of %s.", repo_id)
            return directory


def _is_transient_error(error: Exception) -> bool:
    """Return whether `error` is a network fault, a rate limit or a server error."""
    from huggingface_hub import errors

    if not isinstance(error, errors.HfHubHTTPError):
        return True
    return error.response.status_code in (408, 429) or error.response.status_code >= 500


def _describe_http_error(error: "HfHubHTTPError", repo_id: str) -> str:
    from huggingface_hub import errors

    status_code = error.response.status_code
    server_message = " ".join((error.server_message or "no details").split()).rstrip(".")
    response = f"returned HTTP {status_code} ({server_message})"
    if isinstance(error, errors.RevisionNotFoundError):
        cause = "has no such revision. Check the text after the @"
    elif isinstance(error, errors.GatedRepoError):  # A subclass of RepositoryNotFoundError.
        cause = "is gated. Request access on its Hub page, and set HF_TOKEN to that account's token"
    elif isinstance(error, errors.RepositoryNotFoundError) or status_code == 404:
        cause = "was not found, or the token cannot read it. Check the name and HF_TOKEN"
    elif status_code == 401:
        cause = "rejected the token. Run `hf auth login`, or set HF_TOKEN"
    elif status_code in (402, 403):
        cause = f"{response}. Check the account's plan, billing and permissions"
    elif _is_transient_error(error):
        cause = f"{response}. Try again later"
    else:
        cause = response
    return f"The Hub repository {repo_id} {cause}."

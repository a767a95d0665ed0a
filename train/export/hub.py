"""Upload weights or a Space to the Hugging Face Hub, in one commit."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, cast

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, SpaceHardware
from huggingface_hub.errors import HfHubHTTPError

from cxr_demo.errors import CxrError
from cxr_demo.models.hub import (
    BUNDLED_WEIGHTS,
    HUB_ID_PATTERN,
    METADATA_TIMEOUT_SECONDS,
    translate_hub_errors,
)
from cxr_demo.models.metrics import load_metrics
from cxr_demo.models.serialization import (
    CARD_FILE_NAME,
    WEIGHTS_FILE_NAMES,
    load_models,
)

from .space import RepositoryFiles, collect_space_files, find_weights_files

RepositoryType = Literal["model", "space"]

ZERO_GPU_HARDWARE = SpaceHardware.ZERO_A10G.value


def push_weights(weights_directory: Path, repo_id: str, public: bool, dry_run: bool) -> None:
    """Upload evaluated weights to a model repository. `dry_run` only lists the files."""
    metrics = load_metrics(weights_directory, load_models(weights_directory))
    if not metrics or not (weights_directory / CARD_FILE_NAME).exists():
        raise CxrError(
            f"{weights_directory} has no metrics and model card for these weights. "
            "Run the `evaluate` command first."
        )
    files: RepositoryFiles = {**find_weights_files(weights_directory)}
    _print_upload_plan(repo_id, "model", files, public, dry_run)
    if dry_run:
        return
    with translate_hub_errors(repo_id):
        HfApi().create_repo(repo_id, private=not public, exist_ok=True)
        _commit_files(repo_id, "model", files, public)


def deploy_space(
    repo_id: str, weights: str, public: bool, dry_run: bool, hardware: str | None
) -> None:
    """Create or update a Space that serves `weights`, a Hub id or the name of bundled weights.

    With `hardware=None`, a new Space gets ZeroGPU and an existing Space keeps its hardware.
    """
    hub_id = HUB_ID_PATTERN.fullmatch(weights)
    if weights not in BUNDLED_WEIGHTS and (not hub_id or Path(weights).exists()):
        raise CxrError(
            f"A Space cannot load the local weights {weights}. "
            "Upload them with `push`, and pass --weights owner/name."
        )
    files = collect_space_files(weights)
    _print_upload_plan(repo_id, "space", files, public, dry_run)
    if dry_run:
        return
    api = HfApi()
    if hub_id:
        with translate_hub_errors(weights):
            model_info = api.model_info(
                hub_id["repo_id"], revision=hub_id["revision"], timeout=METADATA_TIMEOUT_SECONDS
            )
        if model_info.private or model_info.gated:
            print("The weights are private or gated: give the Space a secret HF_TOKEN for them.")
    # A `str` also admits hardware that is newer than the client's enumeration.
    requested_hardware = cast(SpaceHardware, hardware or ZERO_GPU_HARDWARE)
    with translate_hub_errors(repo_id):
        with _explain_payment_error(requested_hardware):
            api.create_repo(
                repo_id,
                repo_type="space",
                private=not public,
                exist_ok=True,
                space_sdk="gradio",
                space_hardware=requested_hardware,
            )
        _commit_files(repo_id, "space", files, public)
        if hardware and api.get_space_runtime(repo_id).requested_hardware != hardware:
            with _explain_payment_error(hardware):
                api.request_space_hardware(repo_id, requested_hardware)


@contextmanager
def _explain_payment_error(hardware: str) -> Iterator[None]:
    try:
        yield
    except HfHubHTTPError as error:
        if error.response.status_code != 402:
            raise
        remedy = (
            "Check that the account is eligible for ZeroGPU and is below its limit of Spaces."
            if hardware == ZERO_GPU_HARDWARE
            else f"A free account can use only ZeroGPU: pass --hardware {ZERO_GPU_HARDWARE}."
        )
        raise CxrError(
            f"The account's plan does not allow a Gradio Space on {hardware} "
            f"(HTTP 402: {error.server_message or 'payment required'}). {remedy}"
        ) from None


def _print_upload_plan(
    repo_id: str, repo_type: RepositoryType, files: RepositoryFiles, public: bool, dry_run: bool
) -> None:
    if not HUB_ID_PATTERN.fullmatch(repo_id) or "@" in repo_id:
        raise CxrError(f"Invalid repository name {repo_id!r}. Expected owner/name.")
    visibility = "public" if public else "private"
    print(
        f"{'Would upload' if dry_run else 'Uploading'} to the {visibility} {repo_type} {repo_id}:"
    )
    for name, content in files.items():
        byte_count = len(content) if isinstance(content, bytes) else content.stat().st_size
        print(f"  {name}  {byte_count:,} bytes")


def _commit_files(
    repo_id: str, repo_type: RepositoryType, files: RepositoryFiles, public: bool
) -> None:
    """Upload `files`, and delete the files of an earlier upload that are not among them."""
    api = HfApi()
    repo_info = api.repo_info(repo_id, repo_type=repo_type, timeout=METADATA_TIMEOUT_SECONDS)
    # `create_repo` does not change the visibility of an existing repository.
    if not repo_info.private and not public:
        raise CxrError(f"{repo_id} exists and is public. Add --public to upload to it.")
    if repo_info.private and public:
        api.update_repo_settings(repo_id, repo_type=repo_type, private=False)
    remote_paths = {file.rfilename for file in getattr(repo_info, "siblings", None) or []}
    operations: list[CommitOperationAdd | CommitOperationDelete] = [
        CommitOperationDelete(path)
        for path in sorted(remote_paths - files.keys())
        if path in WEIGHTS_FILE_NAMES or path.startswith("cxr_demo/")
    ]
    operations += [CommitOperationAdd(path, content) for path, content in files.items()]
    commit = api.create_commit(
        repo_id, operations, commit_message="Update from cxr-demo", repo_type=repo_type
    )
    print(f"Done: {repo_id}@{commit.oid}")

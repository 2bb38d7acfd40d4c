"""Map a model name to an exact revision and to a local directory. Imports neither torch nor transformers."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path

import huggingface_hub as hub
from huggingface_hub.errors import CachedRepoTreeNotFoundError, HFValidationError, RevisionResolutionError

from facetsum.errors import ModelError

# Every model that a default or a preset names. Changing a commit invalidates the artifacts built with that model.
PINNED_REVISIONS = {
    "cross-encoder/ms-marco-MiniLM-L6-v2": "233902d25c440f23af6f7d6e94d2946bac0bee0a",
    "cross-encoder/nli-deberta-v3-xsmall": "a150876415327c80daeff35ca6f68f5ed8cf5c24",
    "distilbert/distilroberta-base": "fb53ab8802853c8e4fbdbcd0529f21fc6f459b2b",
    "google-t5/t5-base": "a9723ea7f1b39c1eae772870f3b547bf6ef7e6c1",
    "google-t5/t5-small": "df1b051c49625cf57a3d0d8d3863ed4d13564fe4",
    "google/flan-t5-small": "0fc9ddf78a1e988dac52e2dac162b0ede4fd74ab",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}

_METADATA_TIMEOUT_SECONDS = 30  # the hub client's default is no timeout
_CONFIG_AND_TOKENIZER_PATTERNS = (
    "config.json",
    "generation_config.json",
    "tokenizer*",
    "added_tokens.json",
    "special_tokens_map.json",
    "vocab.*",
    "merges.txt",
    "bpe.codes",
    "*.model",
    "*.spm",
)
# In order of preference. Each format is one file, or shards with an index.
_WEIGHT_PATTERNS = (("model.safetensors*", "model-*.safetensors"), ("pytorch_model.bin*", "pytorch_model-*.bin"))


def resolve_revision(name: str) -> str:
    """The revision of the model `name` that facetsum loads, for use in a fingerprint.

    It is the digest of a local directory, the commit in `PINNED_REVISIONS`, or else the commit of the main branch as
    first cached. Only an unpinned model that is not in the cache causes a request to the hub.
    """
    if Path(name).is_dir():
        with _translate_errors(name):
            return compute_directory_digest(Path(name))
    if name in PINNED_REVISIONS:
        return PINNED_REVISIONS[name]
    with _translate_errors(name):
        try:
            return hub.resolve_revision(name, local_files_only=True).resolved
        except RevisionResolutionError:
            pass
        hub.model_info(name, timeout=_METADATA_TIMEOUT_SECONDS)  # fails in time if the hub does not respond
        return hub.resolve_revision(name).resolved  # has no timeout, but records the commit in the cache


def fetch_model_directory(name: str) -> Path:
    """A local directory with the model `name` at `resolve_revision(name)`. Only missing files are downloaded."""
    if Path(name).is_dir():
        return Path(name)
    revision = resolve_revision(name)
    with _translate_errors(name):
        if directory := _find_complete_snapshot(name, revision):
            return directory
        repository = hub.model_info(name, revision=revision, timeout=_METADATA_TIMEOUT_SECONDS)
        file_names = _select_model_files(file.rfilename for file in repository.siblings or ())
        if "config.json" not in file_names:
            raise FileNotFoundError(f"revision {revision} has no config.json")
        # One worker reuses the open connection, and the weights file dominates the duration anyway.
        return Path(hub.snapshot_download(name, revision=revision, allow_patterns=file_names, max_workers=1))


def compute_directory_digest(directory: Path) -> str:
    """A SHA-256 digest of the names and contents of the files in `directory`, without hidden or nested files."""
    digest = hashlib.sha256()
    for path in sorted(directory.iterdir()):
        if path.is_file() and not path.name.startswith("."):
            with path.open("rb") as file:
                digest.update(path.name.encode(errors="surrogateescape") + b"\0")
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _find_complete_snapshot(name: str, revision: str) -> Path | None:
    """The cached directory of `revision`, if it has every file that loading reads.

    A successful load does not prove that: transformers substitutes defaults for missing tokenizer files.
    """
    config_path = hub.try_to_load_from_cache(name, "config.json", revision=revision)
    if not isinstance(config_path, str):
        return None
    directory = Path(config_path).parent
    try:
        file_names = _select_model_files(file.path for file in hub.get_cached_repo_tree(name, revision=revision))
    except CachedRepoTreeNotFoundError:
        # transformers fills the cache without a file listing. It does record the optional files that do not exist.
        if hub.try_to_load_from_cache(name, "tokenizer_config.json", revision=revision) is None:
            return None
        weights = "pytorch_model.bin" if (directory / "pytorch_model.bin").is_file() else "model.safetensors"
        file_names = ["tokenizer.json", weights]
    return directory if all((directory / file_name).is_file() for file_name in file_names) else None


def _select_model_files(repository_paths: Iterable[str]) -> list[str]:
    """The configuration, the tokenizer and one format of the weights. Repositories often hold several formats."""
    file_names = [path for path in repository_paths if "/" not in path]

    def select_matching(patterns: tuple[str, ...]) -> list[str]:
        return [name for name in file_names if any(fnmatchcase(name, pattern) for pattern in patterns)]

    weight_files: list[str] = next(filter(None, map(select_matching, _WEIGHT_PATTERNS)), [])
    return select_matching(_CONFIG_AND_TOKENIZER_PATTERNS) + weight_files


@contextmanager
def _translate_errors(name: str) -> Iterator[None]:
    try:
        yield
    except HFValidationError as error:
        raise ModelError(
            f'Cannot load the model "{name}": it is neither a directory nor a valid Hugging Face name.'
        ) from error
    except Exception as error:  # the hub client, its HTTP library and its Xet backend share no base exception
        source = "" if Path(name).is_dir() else f" from {hub.constants.ENDPOINT}"
        raise ModelError(f'Cannot load the model "{name}"{source}: {_describe_root_cause(error)}') from error


def _describe_root_cause(error: BaseException) -> str:
    """The hub client wraps most download errors in one that only advises checking the connection."""
    while error.__cause__ is not None and str(error.__cause__):
        error = error.__cause__
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}"

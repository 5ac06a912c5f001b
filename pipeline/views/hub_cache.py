"""The hub's models in Hugging Face's cache. The hub is asked only for what the cache lacks."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any

from pipeline.store.atomic import write_text
from pipeline.store.retries import retried

CONFIG = "config.json"
# Vocabularies and settings, with those that sentence-transformers keeps in numbered folders.
SMALL_FILE = re.compile(r"(?!.*\.index\.json$)([^/]+\.(json|txt|model|spm|codes)|\d+_[^/]+/config\.json)")
# In order of preference. A model's weights are one such file, or shards that `<file>.index.json` lists.
WEIGHTS = ("model.safetensors", "pytorch_model.bin")
TOKENISER = ("tokenizer.json", "vocab.*", "*.model", "*.spm")


def split_pin(model: str) -> tuple[str, str]:
    """`name@revision` as its two parts. Anything else is on the main branch."""
    pinned = re.fullmatch(r"(\w[\w.-]*(?:/[\w.-]+)?)@(\w[\w.-]*(?:/\w[\w.-]*)*)", model)
    return (pinned[1], pinned[2]) if pinned else (model, "main")


def commit_of(model: str) -> str:
    """The commit that a name or `name@revision` stood for when Veriview first used it on this machine."""
    from huggingface_hub import hf_hub_url
    from huggingface_hub.file_download import get_hf_file_metadata

    name, revision = split_pin(model)
    if re.fullmatch("[0-9a-f]{40}", revision):
        return revision
    repository = _repository(name)
    # Any program's download moves the cache's own reference, so ours is kept beside it.
    ours, theirs = repository / "refs/veriview" / revision, repository / "refs" / revision
    if ours.is_file():
        return ours.read_text()
    if theirs.is_file():
        commit = theirs.read_text().strip()
    elif re.fullmatch("[0-9a-f]{7,}", revision) and (cached := next(repository.glob(f"snapshots/{revision}*"), None)):
        commit = cached.name
    else:
        commit = _ask(partial(get_hf_file_metadata, hf_hub_url(name, CONFIG, revision=revision))).commit_hash
    snapshot(name, commit, weights=False)
    with suppress(OSError):  # a cache that is shared may be read-only
        write_text(ours, commit)
    return commit


def snapshot(model: str, commit: str, *, weights: bool, needs: Sequence[str] = ()) -> Path:
    """The commit's folder, with its small files, one that matches `needs`, and perhaps its weights."""
    from huggingface_hub import hf_hub_download, list_repo_files

    name = split_pin(model)[0]
    folder = _repository(name) / "snapshots" / commit
    if _suffices(folder, weights, needs):
        return folder
    files = _ask(partial(list_repo_files, name, revision=commit))
    # The configuration comes last, so that a download that was cut short does not pass for a whole one.
    wanted = [*(file for file in files if SMALL_FILE.fullmatch(file) and file != CONFIG), CONFIG]
    for file in wanted + (_weight_files(files) if weights else []):
        _ask(partial(hf_hub_download, name, file, revision=commit))
    return folder


def _ask(request: Callable[[], Any]) -> Any:
    from huggingface_hub import constants

    if constants.HF_HUB_OFFLINE:
        raise FileNotFoundError("the cache lacks it or a part of it, and HF_HUB_OFFLINE is set")
    return retried(request)


def _repository(name: str) -> Path:
    from huggingface_hub import constants
    from huggingface_hub.file_download import repo_folder_name

    return Path(constants.HF_HUB_CACHE) / repo_folder_name(repo_id=name, repo_type="model")


def _suffices(folder: Path, weights: bool, needs: Sequence[str]) -> bool:
    def has(patterns: Sequence[str]) -> bool:
        return any(file.is_file() for pattern in patterns for file in folder.glob(pattern))

    if not has([CONFIG]) or (needs and not has(needs)):
        return False
    indexes = (folder / f"{file}.index.json" for file in WEIGHTS)
    shards = (set(json.loads(index.read_bytes())["weight_map"].values()) for index in indexes if index.is_file())
    if has(WEIGHTS) or any(all(has([shard]) for shard in listed) for listed in shards):
        return True
    return not weights and has(TOKENISER)


def _weight_files(files: list[str]) -> list[str]:
    for whole in WEIGHTS:
        if whole in files:
            return [whole]
        if (index := f"{whole}.index.json") in files:
            return [index, *(file for file in files if fnmatch(file, whole.replace(".", "-*-of-*.")))]
    raise FileNotFoundError(f"it has no {' or '.join(WEIGHTS)}")

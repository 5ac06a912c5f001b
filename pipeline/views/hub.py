"""Tokenisers and networks that transformers loads, from the hub or from a folder. Each is loaded once."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.device import Hardware
from pipeline.errors import UserError, reason
from pipeline.views.backbone import local_path, unloadable
from pipeline.views.hub_cache import TOKENISER, snapshot
from pipeline.views.large_models import compute_in_float32, storage_type, too_large

if TYPE_CHECKING:
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

# No tokeniser averages this many characters a token, so the rest of a text need not be read.
CHARACTERS_A_TOKEN = 24


def model_path(model: str, revision: str, *, weights: bool = True, needs: Sequence[str] = ()) -> Path:
    """A model's folder or file on this machine, at its pinned revision. A cached model needs no network.

    Without `weights`, only its settings and vocabulary are fetched. `needs` are patterns, of which a file must match
    one for the model to count as cached, since another program may have fetched only a part of it.
    """
    try:
        return local_path(model) or snapshot(model, revision, weights=weights, needs=needs)
    except Exception as error:
        raise unloadable(model, error) from None


@contextmanager
def loading(model: str, hardware: Hardware) -> Iterator[None]:
    """Whatever goes wrong while a model is read, or moved to its device, becomes a message that names it."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        if isinstance(error, MemoryError) or any(sign in str(error) for sign in ("out of memory", "allocate memory")):
            raise too_large(model, hardware, f"loading it failed ({reason(error).split('. ')[0]})") from None
        raise unloadable(model, error) from None


def from_files(loader: Any, model: str, revision: str, **options: Any) -> Any:
    """Calls one of transformers' Auto classes on the model's folder."""
    from transformers import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    needs = {"AutoTokenizer": TOKENISER, "AutoImageProcessor": ["*processor_config.json"]}.get(loader.__name__, ())
    path = model_path(model, revision, weights=loader.__name__.startswith("AutoModel"), needs=needs)
    with loading(model, Hardware()):
        return loader.from_pretrained(path, local_files_only=True, trust_remote_code=False, **options)


@lru_cache(maxsize=4)
def load_tokeniser(model: str, revision: str) -> PreTrainedTokenizerBase:
    from transformers import AutoTokenizer

    tokeniser = from_files(AutoTokenizer, model, revision)
    # Where the vocabulary is missing, transformers makes one of special tokens alone.
    if len(tokeniser) <= len(tokeniser.all_special_tokens) + 1:
        raise unloadable(model, "its files lack a tokeniser")
    if tokeniser.pad_token is None:
        tokeniser.pad_token = tokeniser.eos_token or tokeniser.unk_token
    return tokeniser


@lru_cache(maxsize=4)
def load_network(model: str, revision: str, hardware: Hardware) -> PreTrainedModel:
    import torch
    from transformers import AutoConfig, AutoModel

    config = from_files(AutoConfig, model, revision)
    with loading(model, hardware):
        try:
            storage = storage_type(model, deepcopy(config), hardware)
        except UserError:
            # A worker or a service still holds the networks that it ran before.
            load_network.cache_clear()
            gc.collect()
            storage = storage_type(model, deepcopy(config), hardware)
        network, loaded = from_files(AutoModel, model, revision, dtype=storage, output_loading_info=True)
        # What a checkpoint lacks, transformers fills with random numbers. The pooler is never used.
        if missing := sorted(name for name in loaded["missing_keys"] if not name.startswith("pooler.")):
            raise unloadable(model, f"its files lack {len(missing)} weights, such as {missing[0]}")
        if storage != getattr(torch, hardware.precision):
            compute_in_float32(network)
        network.config.use_cache = False
        return network.to(hardware.device).eval()

"""Tokenisers and networks that transformers loads, from the hub or from a folder. Each is loaded once."""

from functools import lru_cache
from typing import Any

from pipeline.device import Hardware
from pipeline.views.backbone import local_path, unloadable

# No tokeniser averages this many characters a token, so the rest of a text need not be read.
CHARACTERS_A_TOKEN = 24


def from_files(loader: Any, model: str, revision: str, **options: Any) -> Any:
    from transformers import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    path = local_path(model)
    try:
        return loader.from_pretrained(
            path or model, revision="main" if path else revision, trust_remote_code=False, **options
        )
    except Exception as error:
        raise unloadable(model, error) from None


@lru_cache(maxsize=4)
def load_tokeniser(model: str, revision: str) -> Any:
    from transformers import AutoTokenizer

    tokeniser = from_files(AutoTokenizer, model, revision)
    # Where the vocabulary is missing, transformers makes one of special tokens alone.
    if len(tokeniser) <= len(tokeniser.all_special_tokens) + 1:
        raise unloadable(model, "its files lack a tokeniser")
    if tokeniser.pad_token is None:
        tokeniser.pad_token = tokeniser.eos_token or tokeniser.unk_token
    return tokeniser


@lru_cache(maxsize=4)
def load_network(model: str, revision: str, hardware: Hardware) -> Any:
    import torch
    from transformers import AutoModel

    precision = getattr(torch, hardware.precision)
    network, loaded = from_files(AutoModel, model, revision, dtype=precision, output_loading_info=True)
    # What a checkpoint lacks, transformers fills with random numbers. The pooler is never used.
    if missing := sorted(name for name in loaded["missing_keys"] if not name.startswith("pooler.")):
        raise unloadable(model, f"its files lack {len(missing)} weights, such as {missing[0]}")
    network.config.use_cache = False
    return network.to(hardware.device).eval()

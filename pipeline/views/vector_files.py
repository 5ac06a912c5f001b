"""Pretrained word vectors: GloVe and word2vec text, word2vec and fastText binaries, or a gensim model name."""

import gzip
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.errors import UserError, reason

FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")


def look_up(source: str, words: list[str]) -> tuple[list[str], np.ndarray]:
    """The words that the source knows, and their vectors. Of "Paris" and "paris", the first listed is taken."""
    wanted, found = set(words), dict[str, Any]()
    try:
        for word, vector in _entries(source, words):
            if word.lower() in wanted:
                found.setdefault(word.lower(), vector)
        known = [word for word in words if word in found]
        return known, np.array([found[word] for word in known], dtype=np.float32)
    except (OSError, ValueError, EOFError) as error:
        raise UserError(
            f"The word vectors {source!r} cannot be loaded ({reason(error)}). Set `pretrained` to a GloVe, "
            "word2vec or fastText file, to a gensim model name, or to null to train on your data."
        ) from None


def is_model_name(source: str) -> bool:
    return not Path(source).expanduser().exists() and not set(source) & set("./\\")


def _entries(source: str, words: list[str]) -> Iterator[tuple[str, Any]]:
    from gensim.models import KeyedVectors, fasttext

    path = Path(source).expanduser()
    if is_model_name(source):
        from gensim import downloader

        # gensim asks its server for a file's name even when it has the file.
        cached = next(Path(downloader.BASE_DIR, source).glob(f"{source}*"), None)
        path = cached or Path(downloader.load(source, return_path=True))
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        first, second = file.readline(100_000), file.read(2000)
        has_header = len(first.split()) == 2
        if first.startswith(FASTTEXT_MAGIC):
            subwords = fasttext.load_facebook_vectors(str(path))
            yield from ((word, subwords[word]) for word in words)
        elif has_header and any(byte < 9 for byte in second):
            vectors = KeyedVectors.load_word2vec_format(str(path), binary=True, unicode_errors="replace")
            yield from zip(vectors.index_to_key, vectors.vectors, strict=True)
        else:
            # gensim's own text reader fails on the tokens with spaces in the larger GloVe files.
            size = int(first.split()[1]) if has_header else len(first.split()) - 1
            file.seek(len(first) if has_header else 0)
            for line in filter(bytes.strip, file):
                word, *numbers = line.decode("utf-8-sig", "replace").rstrip().rsplit(" ", size)
                if len(numbers) != size or size < 1:
                    raise ValueError(f"the line for {word[:40]!r} does not have {size} numbers")
                yield word, numbers

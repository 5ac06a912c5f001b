"""The words by which texts are compared. A detector's memory stores their hashes, so they are part of its format."""

import polars as pl

# In a script without spaces, each character counts as a word.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
WORD = rf"[{UNSPACED}]|[\w&&[^{UNSPACED}]]+"


def words(texts: pl.Series) -> pl.Series:
    return texts.str.to_lowercase().str.extract_all(WORD)

"""The words that name a split, in a cell or inside a file's name."""

import re

SPLIT_NAMES = {"train": "train", "training": "train", "test": "test", "testing": "test", "": ""}
SPLIT_NAMES |= dict.fromkeys(("valid", "validation", "validate", "val", "dev", "devel", "development"), "valid")
# Not inside a word, as in "latest", but after a small letter, as in "newsTest".
SPLIT_WORD = re.compile(
    rf"(?:(?<![^\W\d_])|(?<=[a-z])(?=[A-Z]))(?i:({'|'.join(filter(None, SPLIT_NAMES))})(?:set|data)?)(?![a-z])"
    r"(?:(?<=[a-z])|(?![A-Z]))"
)
SHARD = re.compile(r"-\d+-of-\d+.*")


def split_in(name: str) -> str:
    """The split that a name such as news_test or train-00001-of-00004 speaks of, if it is only one."""
    splits = {SPLIT_NAMES[word.lower()] for word in SPLIT_WORD.findall(name)}
    return splits.pop() if len(splits) == 1 else ""


def without_split(name: str) -> str:
    return SPLIT_WORD.sub("", SHARD.sub("", name)).strip(" ._-")

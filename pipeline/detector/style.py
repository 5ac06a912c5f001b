"""A text as its words alone, for a detector that must be blind to case, punctuation, spacing and links."""

import unicodedata
from dataclasses import replace

import regex

from pipeline.items.items import Items
from pipeline.items.words import UNSPACED
from pipeline.views.cleaning import URL
from pipeline.views.words import WORD

INVISIBLE = regex.compile(r"\p{Cf}")
# One mark inside a word, as in don't, U.S. and 3.5, does not part it.
INNER_MARK = regex.compile(r"(?<=[\p{L}\p{M}\p{N}])[\p{P}$+<=>^`|~](?=[\p{L}\p{N}])")
LINK_WITHOUT_MARKS = regex.compile(r"http[a-z0-9]*")
NEEDLESS_SPACE = regex.compile(rf" (?=[{UNSPACED}])|(?<=[{UNSPACED}]\p{{M}}*) ")


def plain_text(text: str) -> str:
    # Through upper case, since a few letters have two lower cases, and casefold alone keeps them apart.
    text = unicodedata.normalize("NFKC", INVISIBLE.sub("", text)).casefold().upper().casefold()
    text = LINK_WITHOUT_MARKS.sub(" ", INNER_MARK.sub("", URL.sub(" ", text)))
    return unicodedata.normalize("NFC", NEEDLESS_SPACE.sub("", " ".join(WORD.findall(text))))


def without_style(items: Items) -> Items:
    return replace(items, texts=list(map(plain_text, items.texts)))

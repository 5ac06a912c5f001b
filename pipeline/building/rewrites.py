"""Changes to a text that leave what it claims as it was."""

from collections.abc import Callable
from functools import partial

import regex

from pipeline.views.cleaning import URL

LINK = "https://example.org/a1B2c3"
# Marks inside a word or a number, as in 3.5 and can't, carry meaning. So do those of tags, mentions, shares and signs.
PUNCTUATION = regex.compile(r"(?V1)[\p{P}--[#@%&]]+")
SPACED_LETTER = regex.compile(r"(?V1)[\w--[\p{Han}\p{Hiragana}\p{Katakana}]]")
OTHER_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d'\"", "''\"\"\u2019\u201d")


def _outside_links(change: Callable[[str], str], text: str) -> str:
    """A link with other case or marks leads somewhere else."""
    return "".join(change(part) + link for part, link in zip(URL.split(text), [*URL.findall(text), ""], strict=True))


def _title_case(text: str) -> str:
    """`str.title` would write Can'T."""
    return regex.sub(r"\w[\w'\u2019]*", lambda word: word[0].capitalize(), text)


def _without_punctuation(text: str) -> str:
    def replacement(marks: regex.Match) -> str:
        before, after = text[marks.start() - 1 : marks.start()], text[marks.end() : marks.end() + 1]
        if len(marks[0]) == 1 and (after.isdecimal() or (SPACED_LETTER.match(before) and SPACED_LETTER.match(after))):
            return marks[0]
        return " " if before.isalnum() and after.isalnum() else ""

    return PUNCTUATION.sub(replacement, text)


def _other_quotes(text: str) -> str:
    """Straight for curly, and curly for straight, as a change of keyboard or editor gives."""
    return regex.sub(r"(?<!\S)\u201d", "\u201c", text.translate(OTHER_QUOTES))


# Those that `detector.ignore_style` answers.
STYLE_REWRITES: dict[str, Callable[[str], str]] = {
    "lower case": partial(_outside_links, str.lower),
    "title case": partial(_outside_links, _title_case),
    "upper case": partial(_outside_links, str.upper),
    "no punctuation": partial(_outside_links, _without_punctuation),
    "other quotation marks": partial(_outside_links, _other_quotes),
}
REWRITES = STYLE_REWRITES | {
    "double spaces": lambda text: text.replace(" ", "  "),
    "a link added": lambda text: f"{text} {LINK}",
    "a repost's prefix": lambda text: f"RT @user: {text}",
}

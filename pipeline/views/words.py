"""What counts as a word. A fitted view keeps the rules that it was fitted with, so that its answers never change."""

import re

import regex

# The first rules read no emoji, and their word runs break at combining marks. Detectors of format 1 have them.
FIRST_RULES, CURRENT_RULES = 1, 2
UNSPACED_LANGUAGES = {"zh", "ja", "th"}

_FIRST_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
FIRST_WORD = regex.compile(rf"[{_FIRST_UNSPACED}]\p{{M}}*|[[\p{{L}}\p{{M}}\p{{N}}]--[{_FIRST_UNSPACED}]]+", regex.V1)

_UNSPACED = rf"[{_FIRST_UNSPACED}\p{{Lao}}\p{{Khmer}}\p{{Myanmar}}]"
_LETTER = rf"[[\p{{L}}\p{{N}}]--{_UNSPACED}]"
# Combining marks and joiners are part of a word. The mark that asks for an emoji in colour is not.
_INSIDE = rf"[A-Za-z{_LETTER}[\p{{M}}--\ufe0f]\u200c\u200d]"
_EMOJI = r"\p{Extended_Pictographic}|\p{Regional_Indicator}{2}"
# In a script without spaces, each character stands for a word.
WORD = regex.compile(rf"[A-Za-z{_LETTER}]{_INSIDE}*|{_UNSPACED}\p{{M}}*|{_EMOJI}", regex.V1)
# What WORD comes to in ASCII, where these find it several times as fast.
_ASCII_WORD, _ASCII_TELLING_WORD = re.compile("[A-Za-z0-9]+"), re.compile("[A-Za-z0-9]{2,}")


def all_words(text: str) -> list[str]:
    return (_ASCII_WORD if text.isascii() else WORD).findall(text)


def has_word(text: str) -> bool:
    return bool((_ASCII_WORD if text.isascii() else WORD).search(text))


def is_lone_letter(word: str) -> bool:
    """One digit, or one letter of an alphabet with cases. Any other single character can be a whole word."""
    return len(word) == 1 and (word.islower() or word.isupper() or word.isdigit())


def telling_words(text: str) -> list[str]:
    if text.isascii():
        return _ASCII_TELLING_WORD.findall(text)
    return [word for word in WORD.findall(text) if len(word) > 1 or not is_lone_letter(word)]

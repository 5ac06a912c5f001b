"""A file's bytes, unpacked if they are compressed, and as text."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from pipeline.datasets import limits
from pipeline.errors import UserError, reason

COMPRESSED_SUFFIXES = {".gz", ".bz2", ".xz", ".zst", ".zstd", ".lz4"}
# UTF-32's first, because one of them begins with one of UTF-16's.
BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
# A file with more than a few bytes that Windows-1252 lacks is in Latin-1, which has them all.
WESTERN, LATIN, STRAY_BYTES = "cp1252", "latin-1", 10
# What programs save a language in when they do not save Unicode.
LEGACY_ENCODINGS = {
    "gb18030": "zh",
    "cp950": "zh",
    "cp932": "ja",
    "euc_jp": "ja",
    "cp949": "ko",
    "cp874": "th",
    "cp1250": "pl cs hu sk sl hr bs ro sq",
    "cp1251": "ru uk bg be mk sr",
    "cp1253": "el",
    "cp1254": "tr az",
    "cp1255": "he",
    "cp1256": "ar fa ur",
    "cp1257": "lt lv et",
    "cp1258": "vi",
}
REPLACED = "\ufffd"
# What a wrong encoding leaves: replaced bytes, private-use characters and half-width kana.
MISREAD = re.compile("[\ufffd\ue000-\uf8ff\uff61-\uff9f]")
# Another script, read as Western letters, is one run of accents.
ACCENT_RUN = re.compile(r"[^\x00-\x7f]{4,}")


def _arrow_stream(codec: str, path: Path) -> Any:
    import pyarrow as pa

    return pa.input_stream(str(path), compression=codec)


OPENERS: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": partial(_arrow_stream, "zstd"),
    b"\x04\x22\x4d\x18": partial(_arrow_stream, "lz4"),
}


def uncompressed_name(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in COMPRESSED_SUFFIXES else path


def first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(16)


def read_bytes(path: Path) -> bytes:
    too_large = UserError(f"{path} is over {limits.TEXT_FILE_BYTES >> 30} GB. Split it, or save it as Parquet.")
    if path.stat().st_size > limits.TEXT_FILE_BYTES:
        raise too_large
    start = first_bytes(path)
    opener = next((opener for mark, opener in OPENERS.items() if start.startswith(mark)), None)
    if not opener:
        return path.read_bytes()
    data = io.BytesIO()
    try:
        with opener(path) as file:
            while chunk := file.read(2**24):
                data.write(chunk)
                if data.tell() > limits.TEXT_FILE_BYTES:
                    raise too_large
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise UserError(f"{path} is cut off or damaged ({reason(error)}). Fetch it again.") from None
    return data.getvalue()


@dataclass
class Decoded:
    text: str
    notes: list[str] = field(default_factory=list)
    is_garbled: bool = False


def decode(data: bytes, path: Path, encoding: str | None, language: str) -> Decoded:
    """As Unicode, or in the named encoding, or else in the language's older one. A bad byte spoils only itself."""
    marked = next((name for mark, name in BYTE_ORDER_MARKS.items() if data.startswith(mark)), None)
    if not encoding and not marked and b"\0" in data[:8]:
        raise UserError(f"{path} is not text in a known encoding. Name one, as in --encoding utf-16-le.")
    # One --encoding serves all of a dataset's files, and would garble those that were saved as Unicode.
    if encoding and not encoding.lower().startswith("utf") and (marked or _is_utf8_beyond_ascii(data)):
        decoded = decode(data, path, None, language)
        decoded.notes.append(f"{path.name} is Unicode, so it was not read as {encoding}.")
        return decoded
    used = encoding or marked or "utf-8"
    try:
        return Decoded(data.decode(used).removeprefix("\ufeff"))
    except LookupError as error:
        raise UserError(f"{path} cannot be read with --encoding {encoding}: {error}.") from None
    except UnicodeError as error:
        text = data.decode(used, errors="replace").removeprefix("\ufeff")
        is_mostly_right = _beyond_ascii(text) >= 2 * text.count(REPLACED)
        if encoding and not is_mostly_right:
            raise UserError(f"{path} cannot be read with --encoding {encoding}: {error}.") from None
    if marked or is_mostly_right:
        return Decoded(text, _replacements(text, path, used))
    return _in_older_encoding(data, text, path, language)


def garbled(path: Path, language: str) -> UserError:
    return UserError(
        f"{path} is not UTF-8, nor in the usual older encoding for --language {language}. Give its language, "
        "or its encoding, as in --encoding cp1251, or save it as UTF-8."
    )


def _is_utf8_beyond_ascii(data: bytes) -> bool:
    """Text in an older encoding is hardly ever valid UTF-8 by chance."""
    try:
        return not data.decode().isascii()
    except UnicodeError:
        return False


def _in_older_encoding(data: bytes, as_utf8: str, path: Path, language: str) -> Decoded:
    older = [name for name, languages in LEGACY_ENCODINGS.items() if language in languages.split()] or [WESTERN]
    # Western text is seldom valid UTF-8 by chance, so here two files were joined.
    if older == [WESTERN] and _beyond_ascii(as_utf8) > 1.1 * as_utf8.count(REPLACED):
        text = "".join(map(_utf8_or_western, data.splitlines(keepends=True)))
        note = f"{path.name} is UTF-8 in part. Its other lines were read as {WESTERN}."
        return Decoded(text, [note, *_replacements(text, path, WESTERN)], _is_garbled(text, WESTERN))
    texts = {name: data.decode(name, errors="replace") for name in older}
    misread = {name: len(MISREAD.findall(text)) for name, text in texts.items()}
    used = min(older, key=misread.__getitem__)
    text = texts[used]
    if used == WESTERN and misread[used] > STRAY_BYTES:
        used, text = LATIN, data.decode(LATIN)
    note = f"{path.name} is not UTF-8, and was read as {used}. If its letters look wrong, name another with --encoding."
    return Decoded(text, [note, *_replacements(text, path, used)], _is_garbled(text, used))


def _utf8_or_western(line: bytes) -> str:
    try:
        return line.decode()
    except UnicodeError:
        return line.decode(WESTERN, errors="replace")


def _is_garbled(text: str, encoding: str) -> bool:
    odd = sum(map(len, ACCENT_RUN.findall(text))) if encoding in (WESTERN, LATIN) else text.count(REPLACED)
    return odd > max(20, _beyond_ascii(text) / 4)


def _beyond_ascii(text: str) -> int:
    return len(text) - len(text.encode("ascii", errors="ignore"))


def _replacements(text: str, path: Path, encoding: str) -> list[str]:
    if not (count := text.count(REPLACED)):
        return []
    spoiled = (str(number) for number, line in enumerate(io.StringIO(text, newline=None), start=1) if REPLACED in line)
    return [
        f"{path.name} was read as {encoding}, and {count:,} of its characters could not be, first on line "
        f"{', '.join(islice(spoiled, 5))}. Each became {REPLACED}."
    ]

"""Phrases that many messages need."""


def counted(count: int, noun: str) -> str:
    """For a noun whose plural ends in s: `1 row`, or `1,200 rows`."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"

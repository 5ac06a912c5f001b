"""A wire service's dateline, which gives away the label of ISOT's real articles."""

import re

# The body's opening up to "(Reuters) - ", with the correction note or byline that may come first.
DATELINE = re.compile(r"(?:\([^\n]{0,400}?\)\s*)?[^\n]{0,120}?\(Reuters\b[^)\n]{0,20}\)\s*[-\u2013\u2014]*\s*")


def without_dateline(text: str) -> str:
    title, _, body = text.partition("\n")
    found = DATELINE.match(body)
    return f"{title.rstrip()}\n{body[found.end() :]}".strip() if found else text

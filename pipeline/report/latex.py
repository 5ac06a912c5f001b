"""A table as LaTeX. It needs the packages booktabs and graphicx, and compiles with any engine."""

import re

from pipeline.report.document import Table

ESCAPES = {character: f"\\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    # First in a row, these two would be read as an option of the line break before it.
    "[": "{[}",
    "*": "{*}",
}
# What pdfLaTeX sets with no package: ASCII, the letters of Western Europe, and a few signs.
_KNOWN = r" -~\xc0-\xcf\xd1-\xdd\xdf-\xef\xf1-\xfd\xff£°±€\u2013\u2014\u2018\u2019\u201c\u201d…"
_SPECIAL = re.compile(rf"(?P<unknown>[^{_KNOWN}]+)|(?P<ligature>--+|''+|,,+)|[{re.escape(''.join(ESCAPES))}]")
_BLANK = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
# pdfLaTeX stops at any other character, so there it is shown as a gap.
UNICODE_TEXT = r"\providecommand{\unicodetext}[1]{\ifdefined\Umathcode#1\else{[?]}\fi}"
LAYOUT = r"\centering\small\setlength{\belowcaptionskip}{4pt}"
AT_MOST_THE_LINE = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}"


def _escaped(found: re.Match[str]) -> str:
    if found["unknown"]:
        return rf"\unicodetext{{{found[0]}}}"
    return "{}".join(found[0]) if found["ligature"] else ESCAPES[found[0]]


def escape(text: str) -> str:
    return _SPECIAL.sub(_escaped, _BLANK.sub(" ", text))


def _row(cells: list[str]) -> str:
    return " & ".join(map(escape, cells)) + r" \\"


def _alignment(table: Table, column: int) -> str:
    if column == table.long_column:
        return r"p{0.8\linewidth}"
    return "l" if column < table.word_columns else "r"


def to_latex(table: Table, caption: str, label: str) -> str:
    alignments = "".join(_alignment(table, column) for column in range(len(table.header)))
    lines = [
        rf"\caption{{{escape(caption)}}}",
        rf"\label{{tab:{label}}}",
        rf"{AT_MOST_THE_LINE}{{\begin{{tabular}}{{{alignments}}}",
        r"\toprule",
        _row(table.header),
        r"\midrule",
        *map(_row, table.rows),
        r"\bottomrule",
        r"\end{tabular}}",
    ]
    definitions = [UNICODE_TEXT] if any(r"\unicodetext" in line for line in lines) else []
    needs = r"% Needs \usepackage{booktabs,graphicx}."
    return "\n".join([needs, *definitions, r"\begin{table}", LAYOUT, *lines, r"\end{table}", ""])

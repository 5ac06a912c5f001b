"""Finding a public dataset's files, however deep its archive put them."""

from fnmatch import fnmatch
from pathlib import Path

from pipeline.errors import UserError


def files_below(folder: Path) -> list[Path]:
    """Without the hidden and temporary files that operating systems and editors leave behind."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.is_file()
        and not any(part.startswith((".", "~$", "__MACOSX")) for part in path.relative_to(folder).parts)
    )


def wrong_layout(problem: str, layout: str) -> UserError:
    return UserError(f"{problem}. The expected layout is:\n{layout}")


def locate(folder: Path, layout: str, *patterns: str) -> Path:
    """The one file that matches the first pattern to match any."""
    files = files_below(folder)
    for pattern in patterns:
        found = [path for path in files if fnmatch(path.name.lower(), pattern.lower())]
        if len(found) > 1:
            names = ", ".join(str(path.relative_to(folder)) for path in found[:5])
            raise wrong_layout(f"Several files could be {pattern}: {names}", layout)
        if found:
            return found[0]
    raise wrong_layout(f"There is no {patterns[0]}", layout)

"""What the commands that change a workspace share: its code, its tools and its params.yaml."""

import io
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import Any

from packaging.version import Version
from ruamel.yaml import YAML

from pipeline import __version__, config, layout
from pipeline.errors import UserError
from pipeline.store.atomic import replacing, write_text

PACKAGE = Path(__file__).parents[1]
# A wheel carries these inside the package. In a checkout they stand beside it.
TEMPLATE = PACKAGE / "_template" if (PACKAGE / "_template").is_dir() else PACKAGE.parent
CODE = ("dvc.yaml", "presets", "stages", ".dvcignore", ".gitignore", "data/pretrained/.gitignore")
# The code as it was last copied in, so that `upgrade` can tell the user's edits from ours.
# The archive's comment is the release's number.
RELEASE = Path(".veriview/code.zip")
# Where 0.1.0 keeps it, with no number. Its `upgrade` refuses a workspace without this file, so it downgrades none.
FIRST_RELEASE = Path(".veriview/release.zip")


def released_code() -> dict[str, bytes]:
    def files(root: Path, entry: str) -> dict[str, bytes]:
        paths = [path.relative_to(root) for path in (root / entry, *sorted((root / entry).rglob("*")))]
        kept = (path for path in paths if (root / path).is_file() and not {"__pycache__", "_template"} & {*path.parts})
        return {path.as_posix(): (root / path).read_bytes() for path in kept}

    code = files(PACKAGE.parent, PACKAGE.name)
    for entry in CODE:
        code |= files(TEMPLATE, entry)
    return code


def write_files(root: Path, files: dict[str, bytes]) -> None:
    for name, content in files.items():
        with replacing(root / name) as draft:
            draft.write_bytes(content)


def record_release(root: Path, code: dict[str, bytes]) -> None:
    with replacing(root / RELEASE) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.comment = __version__.encode()
        for name, content in code.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    (root / FIRST_RELEASE).unlink(missing_ok=True)


def recorded_release() -> tuple[str, dict[str, bytes]] | None:
    """The number and code of the release that the workspace last took in. None where its own code is running."""
    # Both are there if git has undone an upgrade that was never committed.
    record = next((path for path in (FIRST_RELEASE, RELEASE) if path.is_file()), None)
    if record is None or Path.cwd().samefile(PACKAGE.parent):
        return None
    try:
        with zipfile.ZipFile(record) as archive:
            number, code = (
                archive.comment.decode() or "0.1.0",
                {name: archive.read(name) for name in archive.namelist()},
            )
    except zipfile.BadZipFile:
        raise UserError(f"{record} is damaged. Restore it with `git checkout {record}`.") from None
    if Version(number) > Version(__version__):
        raise UserError(
            f"This workspace is from Veriview {number}, and the installed one is {__version__}. "
            f"Install {number} or later."
        )
    return number, code


def require_upgraded() -> None:
    """For a command that writes what the workspace's own code will have to read."""
    if (recorded := recorded_release()) and recorded[0] != __version__:
        raise UserError(
            f"This workspace's code is from Veriview {recorded[0]}, and the installed one is {__version__}. "
            "Run `veriview upgrade` first: it keeps your data and your edits."
        )


def tool(*words: str | Path, folder: Path = Path()) -> None:
    """Runs git or DVC. DVC comes from this environment, whether or not that is on PATH."""
    command = [sys.executable, "-m", *words] if words[0] == "dvc" else words
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise UserError(f"`{' '.join(map(str, words))}` failed: {(done.stderr or done.stdout).strip()}")


def read_params() -> Any:
    values = config.read_yaml(layout.PARAMS)
    if not Path(".dvc").is_dir():
        raise UserError("This folder is not a workspace. Go to one, or make one with `veriview init DIR`.")
    return values


def write_params(values: Any, root: Path = Path()) -> None:
    yaml, text = YAML(), io.StringIO()
    yaml.width = 4096
    yaml.representer.add_representer(
        type(None), lambda representer, _: representer.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    yaml.dump(values, text)
    write_text(root / layout.PARAMS, text.getvalue())


def replace_value(section: Any, key: str, value: Any) -> None:
    """Refills a list where it stands, which keeps its layout and the comments after it."""
    if isinstance(section.get(key), list) and isinstance(value, list):
        section[key][:] = list(value)
    else:
        section[key] = value

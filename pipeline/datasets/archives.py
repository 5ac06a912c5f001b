"""Downloads and zip archives."""

import zipfile
import zlib
from pathlib import Path, PureWindowsPath
from urllib.parse import urlsplit

from pipeline.datasets import limits
from pipeline.errors import UserError, reason


def download(url: str, folder: Path) -> Path:
    import pooch

    target = folder / Path(urlsplit(url).path).name
    try:
        pooch.HTTPDownloader(progressbar=True, timeout=30)(url, str(target), None)
    except OSError as error:
        raise UserError(
            f"The download from {url} failed or was cut off ({reason(error)}). Try again, or fetch the "
            "file yourself and give its path."
        ) from None
    return target


def is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


def extract(archive: Path, folder: Path) -> Path:
    try:
        with zipfile.ZipFile(archive) as file:
            members = file.infolist()
            if len(members) > limits.ARCHIVE_FILES or sum(item.file_size for item in members) > limits.ARCHIVE_BYTES:
                raise UserError(
                    f"{archive.name} unpacks to over {limits.ARCHIVE_BYTES >> 30} GB or {limits.ARCHIVE_FILES:,} "
                    "files. Unpack it yourself and give the folder."
                )
            for path in (PureWindowsPath(member.filename) for member in members):
                if path.anchor or ".." in path.parts:
                    raise UserError(f"{archive.name} holds {str(path)!r}, a path that leaves its folder.")
            file.extractall(folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise UserError(f"{archive.name} is cut off or damaged ({reason(error)}). Fetch it again.") from None
    return folder

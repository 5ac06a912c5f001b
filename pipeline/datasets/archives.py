"""Downloads and archives."""

import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath
from urllib.parse import urlsplit

from pipeline.datasets import limits
from pipeline.errors import UserError, reason
from pipeline.store.retries import retried

TARS = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")


def download(url: str, folder: Path) -> Path:
    import pooch

    target = folder / Path(urlsplit(url).path).name
    try:
        retried(lambda: pooch.HTTPDownloader(progressbar=True, timeout=30)(url, str(target), None))
    except OSError as error:
        raise UserError(
            f"The download from {url} failed or was cut off ({reason(error)}). Try again, or fetch the "
            "file yourself and give its path."
        ) from None
    return target


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith((".zip", *TARS)) and not path.is_dir()


def extract(archive: Path, folder: Path) -> Path:
    try:
        if archive.name.lower().endswith(TARS):
            with tarfile.open(archive) as tar:
                _require_harmless(archive, ((member.name, member.size) for member in tar))
                # Links and devices are not data, and could point outside the folder.
                tar.extractall(folder, [member for member in tar if member.isfile()], filter="data")
        else:
            with zipfile.ZipFile(archive) as file:
                _require_harmless(archive, ((member.filename, member.file_size) for member in file.infolist()))
                file.extractall(folder)
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, RuntimeError) as error:
        raise UserError(f"{archive.name} is cut off or damaged ({reason(error)}). Fetch it again.") from None
    return folder


def _require_harmless(archive: Path, members: Iterable[tuple[str, int]]) -> None:
    total = 0
    for count, (name, size) in enumerate(members, start=1):
        total += size
        if count > limits.ARCHIVE_FILES or total > limits.ARCHIVE_BYTES:
            raise UserError(
                f"{archive.name} unpacks to over {limits.ARCHIVE_BYTES >> 30} GB or {limits.ARCHIVE_FILES:,} "
                "files. Unpack it yourself and give the folder."
            )
        path = PureWindowsPath(name)
        if path.anchor or ".." in path.parts:
            raise UserError(f"{archive.name} holds {str(path)!r}, a path that leaves its folder.")

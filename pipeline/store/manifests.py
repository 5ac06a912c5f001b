"""What a folder of features says of itself. A stage with nothing to do needs only this, and so imports no NumPy."""

from pathlib import Path
from typing import Any

from pipeline.store.atomic import fresh_folder, read_json, write_json

MANIFEST = "manifest.json"


def skip_features(folder: Path, why: str) -> None:
    write_json(fresh_folder(folder) / MANIFEST, {"skipped": why})


def load_manifest(folder: Path) -> dict[str, Any]:
    return read_json(folder / MANIFEST)

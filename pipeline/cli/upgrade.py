"""veriview upgrade: merges the installed release into a workspace's code."""

import subprocess
import tempfile
import zipfile
from argparse import Namespace
from pathlib import Path
from typing import Any

from pipeline import config, layout
from pipeline.cli import workspace
from pipeline.errors import UserError


def run(arguments: Namespace) -> None:
    values = workspace.read_params()
    if Path.cwd() == workspace.PACKAGE.parent or not workspace.RELEASE.is_file():
        raise UserError("Run the installed `veriview upgrade` in a workspace that `veriview init` made.")
    with zipfile.ZipFile(workspace.RELEASE) as archive:
        old = {name: archive.read(name) for name in archive.namelist()}
    new = workspace.released_code()
    changed, dropped, clashes = {}, [], []
    for name in sorted(name for name in old.keys() | new.keys() if old.get(name) != new.get(name)):
        yours = Path(name).read_bytes() if Path(name).is_file() else None
        if name not in new:
            dropped += [name] if yours == old[name] else []
        elif yours is None or yours in (old.get(name), new[name]):
            changed[name] = new[name]
        else:
            changed[name], clean = _merge(yours, old.get(name, b""), new[name])
            clashes += [] if clean else [name]
    workspace.write_files(Path(), changed)
    for name in dropped:
        Path(name).unlink()
    added = _add_missing(values, config.read_yaml(workspace.TEMPLATE / layout.PARAMS))
    workspace.write_params(values)
    workspace.record_release(Path(), new)
    print(f"Updated {len(changed) + len(dropped)} files. New parameters: {', '.join(added) or 'none'}.")
    if clashes:
        raise UserError(
            f"You and the release changed the same lines of {', '.join(clashes)}. Both versions are there, "
            "between <<<<<<< and >>>>>>>: keep what you want."
        )


def _merge(yours: bytes, old: bytes, new: bytes) -> tuple[bytes, bool]:
    with tempfile.TemporaryDirectory() as folder:
        sides = {"yours": yours, "old": old, "release": new}
        workspace.write_files(Path(folder), sides)
        done = subprocess.run(["git", "merge-file", *sides], cwd=folder)
        return Path(folder, "yours").read_bytes(), done.returncode == 0


def _add_missing(yours: Any, released: Any, prefix: str = "") -> list[str]:
    added = []
    for key, value in released.items():
        if key not in yours:
            yours[key] = value
            added.append(f"{prefix}{key}")
        elif isinstance(value, dict) and isinstance(yours[key], dict) and key not in ("sources", "model"):
            added += _add_missing(yours[key], value, f"{prefix}{key}.")
    return added

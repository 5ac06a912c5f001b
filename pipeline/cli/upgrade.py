"""veriview upgrade: merges the installed release into a workspace's code.

The release is recorded last, and every step before that can be repeated, so a killed upgrade is simply run again.
"""

import re
import subprocess
import tempfile
from argparse import Namespace
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pipeline import __version__, config, layout
from pipeline.cli import preset, workspace
from pipeline.errors import UserError
from pipeline.wording import counted

CONFLICT = re.compile(rb"^(<<<<<<< yours|>>>>>>> release)", re.MULTILINE)


@dataclass
class Plan:
    written: dict[str, bytes] = field(default_factory=dict)
    dropped: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)
    orphans: list[str] = field(default_factory=list)  # edited by the user, and no longer in the release


def run(arguments: Namespace) -> None:
    values, recorded = workspace.read_params(), workspace.recorded_release()
    if recorded is None:
        raise UserError("Run the installed `veriview upgrade` in a workspace that `veriview init` made.")
    (number, old), new = recorded, workspace.released_code()
    yours = {name: Path(name).read_bytes() for name in sorted(old | new) if Path(name).is_file()}
    marked = [name for name, content in yours.items() if CONFLICT.search(content)]
    # This release's markers, where it is not yet recorded, are from a run that was killed.
    merged = [name for name in marked if number != __version__ and f"release {__version__}".encode() in yours[name]]
    if unresolved := [name for name in marked if name not in merged]:
        raise UserError(f"The last upgrade is not finished, so nothing was changed. {_resolve(unresolved)}")
    plan, added = _plan(yours, old, new, merged), _add_parameters(values)
    workspace.write_files(Path(), plan.written)
    for name in plan.dropped:
        Path(name).unlink()
    workspace.write_params(values)
    print(f"Updated {counted(len(plan.written) + len(plan.dropped), 'file')} to Veriview {__version__}. {added}")
    if plan.orphans:
        print(
            f"You edited {', '.join(plan.orphans)}, which this release no longer has. Your copy is still there, but "
            "the release does not use it: carry your edits over to the code that took its place, then delete it.",
            flush=True,
        )
    workspace.record_release(Path(), new)
    if plan.conflicts:
        raise UserError(_resolve(plan.conflicts))
    print("Next: git add --all, because a queued experiment sees only what git tracks.")


def _resolve(conflicts: list[str]) -> str:
    return (
        f"You and the release changed the same lines of {', '.join(conflicts)}. Both versions are there, "
        "between <<<<<<< and >>>>>>>: keep what you want, and delete the markers."
    )


def _plan(yours: dict[str, bytes], old: dict[str, bytes], new: dict[str, bytes], merged: list[str]) -> Plan:
    plan = Plan(conflicts=list(merged))
    for name in sorted(old | new):
        if name in merged or new.get(name) in (old.get(name), yours.get(name)):
            continue
        edited = name in yours and yours[name] != old.get(name)
        if name not in new:
            (plan.orphans if edited else plan.dropped).append(name)
        elif edited:
            plan.written[name], clean = _merge(yours[name], old.get(name, b""), new[name])
            if not clean:
                plan.conflicts.append(name)
        else:
            plan.written[name] = new[name]
    return plan


def _merge(yours: bytes, old: bytes, new: bytes) -> tuple[bytes, bool]:
    with tempfile.TemporaryDirectory() as folder:
        # Git labels the markers with these names.
        sides = {"yours": yours, "old": old, f"release {__version__}": new}
        workspace.write_files(Path(folder), sides)
        done = subprocess.run(["git", "merge-file", *sides], cwd=folder)
        return Path(folder, "yours").read_bytes(), done.returncode == 0


def _add_parameters(values: Any) -> str:
    """Fills in what is missing from the preset that the workspace follows, and gives a sentence on it."""
    presets, released = preset.read_presets(workspace.TEMPLATE), config.read_yaml(workspace.TEMPLATE / layout.PARAMS)
    # It cannot be following a preset that is new in this release.
    had = [name for name in presets if name == preset.DEFAULT or (layout.PRESETS / f"{name}.yaml").exists()]
    followed = preset.nearest({name: presets[name] for name in had}, values)
    preset.apply(presets[followed], released)
    added = _add_missing(values, released)
    return f"New parameters: {', '.join(added)}. They follow the {followed} preset." if added else "No new parameters."


def _add_missing(yours: Any, released: Any, prefix: str = "") -> list[str]:
    added = []
    for position, (key, value) in enumerate(released.items()):
        if key not in yours:
            # Not at the end, where it would part the comment that follows from the next section.
            yours.insert(min(position, len(yours)), key, value)
            added.append(f"{prefix}{key}")
        elif isinstance(value, dict) and isinstance(yours[key], dict) and key not in ("sources", "model"):
            added += _add_missing(yours[key], value, f"{prefix}{key}.")
    return added

"""veriview clean: deletes from `.work/` what no stage of any workspace used when it last ran."""

import time
from argparse import Namespace
from pathlib import Path

from dvc.repo import Repo
from tqdm import tqdm

from pipeline import layout
from pipeline.cli import workspace
from pipeline.store.claims import read_claims
from pipeline.wording import counted

# Only files with Veriview's own names are touched: VERIVIEW_WORK may be a folder that holds others too.
HASH = "[0-9a-f]" * 32
UNITS = f"units/*/{HASH}.safetensors"
SHARDS = f"backbones/{HASH}/{HASH}.safetensors"
DRAFTS = f"*/*/.{HASH}.draft"
# A younger draft may still be being written.
DRAFT_SECONDS = 24 * 3600


def run(arguments: Namespace) -> None:
    workspace.read_params()
    workspace.require_upgraded()
    work = layout.work().resolve()
    # Listed before the claims are read, because a running stage claims a file before it writes it.
    units, shards = list(work.glob(UNITS)), list(work.glob(SHARDS))
    drafts = [file for file in work.glob(DRAFTS) if file.stat().st_mtime < time.time() - DRAFT_SECONDS]
    claimed = _claimed(work)
    unused_shards = [file for file in shards if file.parent not in claimed]
    unused = [*drafts, *(file for file in units if file not in claimed)]
    if arguments.backbones:
        unused += unused_shards
    freed = _size(unused)
    for file in unused:
        file.unlink(missing_ok=True)
    print(f"Freed {freed} in {work}, by deleting {counted(len(unused), 'file')}.")
    if unused_shards and not arguments.backbones:
        print(
            f"Kept {_size(unused_shards)} of backbone output that no stage used when it last ran. "
            "It can take days to compute again; `veriview clean --backbones` deletes it."
        )


def _claimed(work: Path) -> set[Path]:
    """Claims lapse with their workspace, and in this one with their stage."""
    with Repo() as repo:
        stages = {stage.addressing for stage in repo.index.stages}
    claimed: set[Path] = set()
    for claims in read_claims(work):
        root = work / claims.workspace
        if root.is_dir() and (claims.stage in stages or not root.samefile(".")):
            claimed.update(work / entry for entry in claims.entries)
    return claimed


def _size(files: list[Path]) -> str:
    return tqdm.format_sizeof(sum(file.stat().st_size for file in files), "B")

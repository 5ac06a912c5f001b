"""Readies the stages' outputs for a run. dvc.yaml says which are asked for, and dvc.lock which were ever made."""

import os
from contextlib import suppress
from pathlib import Path

from dvc.repo import Repo
from dvc.utils.serialize import load_yaml
from dvc_data.hashfile import load
from dvc_data.hashfile.checkout import CheckoutError, checkout
from dvc_data.hashfile.hash_info import HashInfo

from pipeline import layout
from pipeline.store.atomic import remove
from pipeline.store.ownership import not_in_cache, set_aside


def tidy_outputs() -> None:
    with Repo() as repo:
        outs = [(Path(os.path.relpath(out.fs_path)), out) for out in repo.index.outs if out.is_in_repo]
        retired = {
            path: digest
            for path, digest in _ever_made().items()
            if not any(path.is_relative_to(output) or output.is_relative_to(path) for output, _ in outs)
        }
        if _is_experiment_in_workspace():
            for path, digest in retired.items():
                if path.parent == layout.MODELS and not path.exists():
                    _put_back(repo, path, digest)
    rewritten = [path for path, out in outs if out.stage.cmd and out.use_cache and not out.persist]
    # Later stages depend on whole folders, where an output that is no longer asked for would change the hash.
    unwanted = [path for path in retired if {layout.FEATURES, layout.RESULTS} & {*path.parents} and path.exists()]
    set_aside(not_in_cache(*rewritten, *unwanted), "a run empties its outputs, and DVC's cache has no copy")
    for path in unwanted:
        remove(path)
        with suppress(OSError):
            os.removedirs(path.parent)
    if unwanted:
        more = f" and {len(unwanted) - 1} more" if len(unwanted) > 1 else ""
        print(f"Removed {unwanted[0]}{more}, which the parameters no longer ask for. DVC's cache keeps a copy.")


def _ever_made() -> dict[Path, str | None]:
    stages = load_yaml(layout.LOCK).get("stages", {}) if layout.LOCK.exists() else {}
    return {Path(out["path"]): out.get("md5") for stage in stages.values() for out in stage.get("outs", [])}


def _is_experiment_in_workspace() -> bool:
    """A queued experiment runs in a copy, and leaves the workspace alone."""
    return "DVC_EXP_BASELINE_REV" in os.environ and Path.cwd().samefile(os.environ.get("DVC_ROOT", "."))


def _put_back(repo: Repo, path: Path, digest: str | None) -> None:
    """`dvc exp run` starts by deleting the outputs of the stages that it leaves out, and a detector may be in use."""
    cache = repo.cache.local
    # Where it was never pulled, there was nothing to delete.
    with suppress(FileNotFoundError, CheckoutError):
        checkout(str(path.absolute()), repo.fs, load(cache, HashInfo("md5", digest)), cache, quiet=True)

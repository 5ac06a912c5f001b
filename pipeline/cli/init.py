"""veriview init: a git and DVC repository with its own copy of the code."""

import shlex
import subprocess
from argparse import Namespace
from pathlib import Path

from pipeline import config, layout
from pipeline.cli import workspace
from pipeline.cli.workspace import tool
from pipeline.errors import UserError
from pipeline.store.atomic import remove

DEMO = layout.RAW / "demo" / "demo.json"
DVC_SETTINGS = """\
[core]
    analytics = false
    check_update = false
[cache]
    type = "hardlink,copy"
"""


def run(arguments: Namespace) -> None:
    folder: Path = arguments.folder
    existed = folder.exists()
    if existed and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} already exists and is not an empty folder. Choose another name.")
    try:
        _fill(folder)
    except BaseException:
        for path in folder.iterdir() if existed else [folder]:
            remove(path)
        raise
    print(f"Made a workspace. Next:\n  cd {shlex.quote(str(folder))}\n  veriview add NAME PATH\n  dvc repro")


def _fill(folder: Path) -> None:
    code = workspace.released_code()
    workspace.write_files(folder, code | {DEMO.as_posix(): (workspace.TEMPLATE / DEMO).read_bytes()})
    workspace.record_release(folder, code)
    # The copy may come from a checkout that has datasets of its own.
    values = config.read_yaml(workspace.TEMPLATE / layout.PARAMS)
    workspace.replace_value(values, "datasets", ["demo"])
    for name in [name for name in values["sources"] if name != "demo"]:
        del values["sources"][name]
    workspace.write_params(values, folder)
    tool("git", "init", "--quiet", folder=folder)
    # Written directly, because `dvc init` would report its own use before it could be told not to.
    workspace.write_files(
        folder, {".dvc/config": DVC_SETTINGS.encode(), ".dvc/.gitignore": b"/config.local\n/tmp\n/cache\n"}
    )
    # DVC's experiments are commits, and need an author.
    for setting, stand_in in (("user.name", "Veriview"), ("user.email", "veriview@localhost")):
        if subprocess.run(["git", "config", setting], cwd=folder, capture_output=True).returncode:
            tool("git", "config", setting, stand_in, folder=folder)
            print(f"Git has no {setting}, so this workspace uses {stand_in!r}. Change it with `git config`.")
    tool("git", "add", ".", folder=folder)
    tool("git", "commit", "--quiet", "--message", "Start a Veriview workspace", folder=folder)

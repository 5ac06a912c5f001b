import io
import shutil
import subprocess
import sys
import tarfile

import pytest
from workspaces import CHECKOUT, Workspace

from pipeline import UserError, __version__
from pipeline.cli import upgrade
from pipeline.cli import workspace as release

FIRST_RELEASE = "ad214e4"
EDITED, CLASHING, DROPPED = "pipeline/layout.py", "stages/check.py", "stages/probe.py"


@pytest.fixture
def install(monkeypatch):
    """Stands in another release, whose code is this one's with some files changed or, if None, dropped."""
    code = release.released_code()

    def install(number, changes):
        files = code | {name: more and code.get(name, b"") + more for name, more in changes.items()}
        monkeypatch.setattr(release, "released_code", lambda: {k: own for k, own in files.items() if own is not None})
        for module in (release, upgrade):
            monkeypatch.setattr(module, "__version__", number)

    return install


def edit(workspace, name, before=b"", after=b""):
    (workspace.root / name).write_bytes(before + (workspace.root / name).read_bytes() + after)


def test_upgrade_keeps_the_users_edits(workspace, install):
    original = (workspace.root / EDITED).read_bytes()
    edit(workspace, EDITED, before=b"# mine\n")
    params = (workspace.root / "params.yaml").read_text()
    (workspace.root / "params.yaml").write_text(params.replace("  heads: 4\n", "").replace("views: 8", "views: 5"))
    install("0.10.0", {EDITED: b"# theirs\n", "stages/new.py": b"pass\n", DROPPED: None})
    with pytest.raises(UserError, match="veriview upgrade"):
        release.require_upgraded()
    assert "mvir.heads" in workspace.veriview("upgrade")
    release.require_upgraded()
    assert (workspace.root / EDITED).read_bytes() == b"# mine\n" + original + b"# theirs\n"
    assert (workspace.root / "stages/new.py").exists() and not (workspace.root / DROPPED).exists()
    assert (workspace.params.views, workspace.params.mvir.heads) == (5, 4)


def test_conflict_markers_stop_every_upgrade_until_they_are_resolved(workspace, install):
    edit(workspace, CLASHING, after=b"# mine\n")
    install("9.0", {CLASHING: b"# theirs\n"})
    with pytest.raises(SystemExit, match=CLASHING):
        workspace.veriview("upgrade")
    assert all(line in (workspace.root / CLASHING).read_text() for line in ("# mine", "# theirs"))
    before = workspace.snapshot()
    for number in ("9.0", "9.1"):
        install(number, {CLASHING: b"# theirs\n", EDITED: b"# later\n"})
        with pytest.raises(SystemExit, match=f"not finished.*{CLASHING}"):
            workspace.veriview("upgrade")
        assert workspace.snapshot() == before
    (workspace.root / CLASHING).write_text("# resolved\n")
    assert "Updated 1 file " in workspace.veriview("upgrade")


def test_an_older_install_is_refused(workspace, install):
    before = workspace.snapshot()
    install("0.1.5", {EDITED: b"# older\n"})
    with pytest.raises(SystemExit, match=f"Install {__version__} or later"):
        workspace.veriview("upgrade")
    assert workspace.snapshot() == before


def test_an_edited_file_that_the_release_drops_is_kept_and_named(workspace, install):
    edit(workspace, DROPPED, after=b"# mine\n")
    install("9.0", {DROPPED: None})
    assert f"You edited {DROPPED}" in workspace.veriview("upgrade")
    assert "# mine" in (workspace.root / DROPPED).read_text()


@pytest.mark.parametrize(("preset", "enabled"), [("paper", False), ("quick", True), ("default", True)])
def test_a_new_parameter_follows_the_workspaces_preset(workspace, preset, enabled):
    workspace.veriview("preset", preset)
    workspace.set({"views": 3, "grid.latents": [5]})
    values = release.read_params()
    del values["pairs"]
    release.write_params(values)
    assert f"New parameters: pairs. They follow the {preset} preset." in workspace.veriview("upgrade")
    assert (workspace.params.pairs.enabled, workspace.params.views) == (enabled, 3)


@pytest.mark.parametrize("step", ["write_params", "record_release"])
def test_a_killed_upgrade_ends_as_a_whole_one_does(workspace, install, monkeypatch, tmp_path, step):
    edit(workspace, EDITED, before=b"# mine\n")
    edit(workspace, CLASHING, after=b"# mine\n")
    install("9.0", {EDITED: b"# theirs\n", CLASHING: b"# theirs\n", DROPPED: None})
    whole = Workspace(shutil.copytree(workspace.root, tmp_path / "whole"))
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="killed"):
        patch.setattr(release, step, lambda *_: sys.exit("killed"))
        workspace.veriview("upgrade")
    ends = []
    for own in (workspace, whole):
        with pytest.raises(SystemExit, match=f"^Error: You and the release .* {CLASHING}"):
            own.veriview("upgrade")
        ends.append({path.relative_to(own.root): content for path, content in own.snapshot().items()})
    assert ends[0] == ends[1]


def test_a_workspace_of_the_first_release_upgrades_with_its_own_autoencoder(tmp_path, monkeypatch):
    archive = subprocess.run(["git", "archive", FIRST_RELEASE], cwd=CHECKOUT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"The commit {FIRST_RELEASE} is not here.")
    first, made = Workspace(tmp_path / "first"), Workspace(tmp_path / "ws")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(first.root, filter="data")
    first.run(sys.executable, "-m", "pipeline", "init", made.root)
    manual = (first.root / "docs/extending.md").read_text().split("```python\n")
    model, line = (block.partition("```")[0] for block in manual[1:3])
    made.extend("autoencoders/plain_ae.py", model, "autoencoders/table.py", "AUTOENCODERS", line)
    made.set({"autoencoders": ["plainAE"]})
    monkeypatch.chdir(made.root)
    with pytest.raises(UserError, match=r"0\.1\.0.*veriview upgrade"):
        release.require_upgraded()

    assert "You edited" not in made.veriview("upgrade")
    release.require_upgraded()
    made.run(sys.executable, "-m", "stages.configure")
    made.run(sys.executable, "-c", "from pipeline.autoencoders.plain_ae import PlainAE")
    before = made.snapshot()
    older = made.run(sys.executable, "-BPm", "pipeline", "upgrade", check=False, PYTHONPATH=str(first.root))
    assert older.returncode and "Traceback" not in older.stdout and made.snapshot() == before
    made.run("git", "checkout", ".")
    with pytest.raises(UserError, match="veriview upgrade"):
        release.require_upgraded()

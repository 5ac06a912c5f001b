import os

# The tests run side by side, one to a core. Threads on top of that would only wait for each other.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
for name in ("VERIVIEW_WORK", "DVC_ROOT"):
    os.environ.pop(name, None)

import pytest  # noqa: E402
from dvc.repo import Repo  # noqa: E402
from hypothesis import settings  # noqa: E402
from workspaces import Workspace  # noqa: E402

from pipeline.cli import workspace as tools  # noqa: E402

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    made = Workspace.new(tmp_path / "ws")
    monkeypatch.chdir(made.root)
    return made


@pytest.fixture(autouse=True, scope="session")
def dvc_in_this_process():
    """`add` spends most of its time waiting for DVC to start. Tests that run `veriview` as a process still wait."""
    as_a_process = tools.tool

    def tool(program, *words, **options):
        if program != "dvc":
            return as_a_process(program, *words, **options)
        command, path = words
        with Repo() as repository:
            return getattr(repository, command)(str(path))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tools, "tool", tool)
        yield

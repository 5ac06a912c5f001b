"""A real Dask scheduler and workers on loopback, set up for TLS as docs/scaling.md says."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import dask
import yaml
from distributed import Client, Security
from workspaces import CHECKOUT

# Loaded by a worker before it starts. Each call of these then finds a card.
WITH_A_CARD = """
from pretend_card import pretend_card
from pipeline import worker

worker.take, worker.Task.run = (pretend_card()(function) for function in (worker.take, worker.Task.run))
"""


class Lab:
    def __init__(self, folder, stack):
        self.folder, self.stack, self.file = folder, stack, folder / "scheduler.json"
        folder.mkdir(exist_ok=True)
        made = Security.temporary()
        (folder / "node.pem").write_text(made.tls_worker_cert)
        (folder / "node.key").write_text(made.tls_worker_key)
        node = {"cert": str(folder / "node.pem"), "key": str(folder / "node.key")}
        tls = {"ca-file": node["cert"], **{role: dict(node) for role in ("scheduler", "worker", "client")}}
        settings = {"distributed": {"comm": {"require-encryption": True, "tls": tls}}}
        (folder / "dask.yaml").write_text(yaml.safe_dump(settings))
        self.environment = {"DASK_CONFIG": str(folder / "dask.yaml")}
        stack.enter_context(dask.config.set(dask.config.merge(dask.config.config, settings)))
        # Even where the package is installed, the scheduler has to do without it.
        (folder / "scheduler").mkdir()
        (folder / "scheduler/pipeline.py").write_text("raise ImportError")
        self.start_scheduler()

    def start_scheduler(self):
        self.file.unlink(missing_ok=True)
        self.scheduler = self.start("scheduler", self.folder / "scheduler", "--port", "0")
        self.client = Client(scheduler_file=str(self.file), timeout=120, set_as_default=False)
        self.stack.callback(self.client.close, timeout=2)

    def start(self, role, folder, *flags):
        folder.mkdir(exist_ok=True)
        local = ["--protocol", "tls", "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", role, *local, "--scheduler-file", self.file, *flags]
        environment = os.environ | self.environment | {"PYTHONPATH": str(folder)}
        process = subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL)
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        return process

    def worker(self, name, edit="", gpu=False):
        """In a folder of its own, with a copy of the code."""
        code = shutil.copytree(CHECKOUT / "pipeline", self.folder / name / "pipeline")
        with (code / "matrices.py").open("a") as file:
            file.write(edit)
        flags = ["--name", name, "--nthreads", "1", "--no-nanny", "--memory-limit", "8GB"]
        if gpu:
            shutil.copy(CHECKOUT / "tests/pretend_card.py", code.parent)
            (code.parent / "with_a_card.py").write_text(WITH_A_CARD)
            flags += ["--resources", "GPU=1", "--preload", "with_a_card"]
        return self.start("worker", code.parent, *flags)

    def wait_for(self, workers):
        self.client.wait_for_workers(workers, timeout=120)


@contextmanager
def running_lab(folder):
    with ExitStack() as stack:
        yield Lab(folder, stack)

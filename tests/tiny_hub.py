"""A model hub on loopback, small untrained models for it, and a small study that uses every kind of them."""

import hashlib
import http.server
import json
import threading
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock
from urllib.parse import unquote, urlsplit

import numpy as np
import timm
import torch
from huggingface_hub import constants, hf_api
from PIL import Image
from timm.models._hub import save_for_hf
from tiny_models import tiny_text_model
from workspaces import PLAIN, Workspace, posts, tiny_pair_model, write_csv

from pipeline.detector import tops
from pipeline.views import hub as loading
from pipeline.views import image_backbone, pair_backbone

FIRST = "1" * 40
TEXT, IMAGE, PAIR = "lab/text", "lab/image", "lab/pair"
STUDY = PLAIN | {
    "text_views": ["tfidf", "roberta"],
    "view_settings.roberta.model": TEXT,
    "tokens.model": TEXT,
    "regions.model": IMAGE,
    "pairs.enabled": True,
    "pairs.model": PAIR,
    "training.epochs": 2,
    "grid.classifiers": ["logistic"],
    "single_views.enabled": False,
    "references.enabled": False,
    "views": 2,
    "mvir.width": 8,
    "mvir.layers": 1,
    "mvir.epochs": 1,
    **{f"mvir_studies.{name}.enabled": False for name in ("ablations", "layers", "views")},
    "tuning.enabled": True,
    "tuning.layers": 1,
    "tuning.epochs": 1,
    "tuning.folds": 2,
    "detector.folds": 2,
    "compute.device": "cpu",
    "compute.precision": "float32",
    "compute.threads": 1,
}


def tiny_image_model(folder):
    torch.manual_seed(0)
    folder.mkdir(parents=True)
    save_for_hf(timm.create_model("test_resnet"), str(folder), safe_serialization=True)
    return str(folder)


def tiny_study(folder, items=60):
    """A workspace with images, MViR and tuning, whose models are those of `Hub.with_models`."""
    random, rows = np.random.default_rng(0), []
    folder.mkdir(parents=True, exist_ok=True)
    for number, (text, label) in enumerate(posts(items)):
        Image.fromarray(random.integers(256, size=(8, 8, 3), dtype=np.uint8)).save(folder / f"{number}.png")
        rows.append((text, label, f"{number}.png"))
    table = write_csv(folder / "posts.csv", rows, ("text", "label", "image"))
    workspace = Workspace.new(folder / "ws")
    workspace.add("mine", table, "--image", "image")
    workspace.set(STUDY)
    return workspace, table


@dataclass
class Hub:
    """Serves `folder/<owner>/<name>/<commit>/`, and notes each request."""

    folder: Path
    address: str = ""
    main: str = FIRST
    requests: list = field(default_factory=list)
    # The endings of files whose download is refused, and how many requests are dropped unanswered.
    refused: tuple = ()
    dropping: int = 0

    @property
    def cache(self):
        return self.folder / "cache"

    @property
    def environment(self):
        return {"HF_ENDPOINT": self.address, "HF_HUB_CACHE": str(self.cache), "HF_HUB_OFFLINE": "0"}

    def with_models(self):
        for name, make in ((TEXT, tiny_text_model), (IMAGE, tiny_image_model), (PAIR, tiny_pair_model)):
            make(self.folder / name / FIRST)
        return self

    def answer(self, path):
        """The body and its commit."""
        _, owner, name, route, revision, *file = path.removeprefix("/api/models").split("/")
        commit = self.main if revision == "main" else revision
        root = self.folder / owner / name / commit
        if route != "tree":
            return None if path.endswith(self.refused) else root.joinpath(*file).read_bytes(), commit
        files = (file.relative_to(root).as_posix() for file in sorted(root.rglob("*")) if file.is_file())
        return json.dumps([{"type": "file", "path": file, "size": 1, "oid": "0"} for file in files]).encode(), commit


@contextmanager
def tiny_hub(folder):
    """This process's client of the hub is pointed at it. `environment` does the same for another process."""
    hub = Hub(folder)

    class Handler(http.server.BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def parse_request(self):
            hub.requests.append(self.raw_requestline.decode().strip())
            return super().parse_request()

        def do_GET(self):
            if hub.dropping:
                hub.dropping -= 1
                return
            try:
                body, commit = hub.answer(unquote(urlsplit(self.path).path))
            except OSError, ValueError:
                body = None
            if body is None:
                self.send_error(404)
                return
            self.send_response(200)
            for name, value in (("X-Repo-Commit", commit), ("ETag", hashlib.sha256(body).hexdigest())):
                self.send_header(name, value)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server, ExitStack() as stack:
        hub.address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        stack.callback(server.shutdown)
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, hub.address)
        settings = {"ENDPOINT": hub.address, "HUGGINGFACE_CO_URL_TEMPLATE": template, "HF_HUB_OFFLINE": False}
        stack.enter_context(mock.patch.multiple(constants, HF_HUB_CACHE=str(hub.cache), **settings))
        stack.enter_context(mock.patch.object(hf_api.api, "endpoint", hub.address))
        stack.callback(forget_models)
        yield hub


def forget_models():
    """As a new process would have."""
    for module in (loading, image_backbone, pair_backbone, tops):
        for loader in vars(module).values():
            getattr(loader, "cache_clear", lambda: None)()

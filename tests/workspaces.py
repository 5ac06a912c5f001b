"""Drives a workspace as a user does."""

import contextlib
import csv
import io
import json
import os
import random
import re
import runpy
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from pipeline import config
from pipeline.cli import workspace
from pipeline.cli.main import main

CHECKOUT = Path(__file__).parents[1]
SHARED = CHECKOUT.parent / "shared" / "data"
SMALL_TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SMALL_IMAGE_MODEL = "timm/resnet18.a1_in1k"
# No backbone, few cells.
PLAIN = {
    "text_views": ["tfidf", "cv"],
    "autoencoders": ["jointAAE"],
    "grid.latents": [4],
    "grid.classifiers": ["logistic", "naive_bayes"],
    "subsets.enabled": False,
    "pairs.enabled": False,
    "mvir.tuned_layers": 0,
    "detector.folds": 3,
    "compute.workers": 1,
}
FILLER = [
    f"{first}{second}{third}" for first in "bdfgklmp" for second in ("a", "io", "u") for third in ("nk", "rz", "xt")
]


def posts(count, seed=0, signal=0.8):
    """(text, label) pairs, where `hoax` marks fakes and `audit` real ones, each `signal` of the time."""
    draw = random.Random(seed)
    rows = []
    for _ in range(count):
        fake = draw.random() < 0.5
        words = [*draw.sample(FILLER, 9), "hoax" if fake == (draw.random() < signal) else "audit"]
        draw.shuffle(words)
        rows.append((" ".join(words), "fake" if fake else "real"))
    return rows


def tiny_pair_model(folder):
    """CLIP's architecture, small and untrained."""
    import torch
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers, processors

    vocabulary = {word: place for place, word in enumerate(["?", "<end>", "hoax", "audit", *FILLER])}
    words = Tokenizer(models.WordLevel(vocabulary, "?"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    words.post_processor = processors.TemplateProcessing("$A <end>", special_tokens=[("<end>", 1)])
    transformers.PreTrainedTokenizerFast(tokenizer_object=words, eos_token="<end>").save_pretrained(folder)
    transformers.CLIPImageProcessor(size=32, crop_size=32).save_pretrained(folder)
    shape = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    text = shape | {"vocab_size": 100, "max_position_embeddings": 12, "bos_token_id": 0, "eos_token_id": 1}
    vision = shape | {"image_size": 32, "patch_size": 8}
    torch.manual_seed(0)
    settings = transformers.CLIPConfig(text_config=text, vision_config=vision, projection_dim=8)
    transformers.CLIPModel(settings).save_pretrained(folder)
    return str(folder)


def write_csv(path, rows, header=("text", "label"), encoding="utf-8", **dialect):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, **dialect).writerows([header, *rows] if header else rows)
    return path


def read_csv(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def code_blocks(file, language):
    return re.findall(rf"```{language}\n(.*?)```", (CHECKOUT / file).read_text(), re.DOTALL)


def veriview(*words):
    """The command's output. A refusal raises SystemExit with its message."""
    with contextlib.redirect_stdout(io.StringIO()) as output:
        main([str(word) for word in words])
    return output.getvalue()


@dataclass
class Workspace:
    root: Path

    @classmethod
    def new(cls, root):
        veriview("init", root)
        return cls(root)

    def veriview(self, *words):
        with contextlib.chdir(self.root):
            return veriview(*words)

    def add(self, name, file, *flags):
        return self.veriview("add", name, file, "--text", "text", "--label", "label", *flags)

    def set(self, changes):
        values = config.read_yaml(self.root / "params.yaml")
        for name, value in changes.items():
            *path, key = name.split(".")
            section = values
            for part in path:
                section = section.setdefault(part, {})
            workspace.replace_value(section, key, value)
        workspace.write_params(values, self.root)

    def extend(self, file, code, registry_file, registry, line):
        """Adds a part to the workspace's code as the manual says: one file, and one line in a registry."""
        (self.root / "pipeline" / file).write_text(code)
        path = self.root / "pipeline" / registry_file
        path.write_text(path.read_text().replace(f"{registry} = {{\n", f"{registry} = {{\n{line}"))

    @staticmethod
    def environment(**more):
        return os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"} | more

    def run(self, *command, check=True, **environment):
        done = subprocess.run(
            [str(word) for word in command],
            cwd=self.root,
            env=self.environment(**environment),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
        )
        assert not check or done.returncode == 0, done.stdout[-6000:]
        return done

    def stages_run(self, *command, **environment):
        return re.findall(r"Running stage '(.+)'", self.run(*command, **environment).stdout)

    def stage(self, module, *words, params=None):
        """One stage in this process, which spares the start-up time that DVC and torch would add."""
        with contextlib.chdir(self.root):
            runpy.run_module(f"stages.{module}")["main"](params or config.load(), *words)

    def features(self, name):
        self.stage("configure")
        self.stage("prepare", name)
        for view in self.params.text_views:
            self.stage("view", name, view)
        for kind in ("tokens", "regions", "pairs"):
            self.stage("input", name, kind)

    def train(self, name):
        """Every stage up to the detector, in this process."""
        self.features(name)
        for stage in ("baselines", "single_views", "references"):
            self.stage("reference", name, stage)
        for autoencoder in self.params.autoencoders:
            self.stage("grid", name, autoencoder)
        self.stage("subsets", name)
        self.stage("probe", name)
        for part in ("main", "ablations", "layers", "views"):
            self.stage("mvir", name, part)
        self.stage("detector", name)

    def report(self, name):
        self.stage("analyse", name)
        self.stage("transfer")
        self.stage("report")

    @property
    def params(self):
        return config.load(self.root / "params.yaml")

    def json(self, path):
        return json.loads((self.root / path).read_text())

    def units(self, function):
        return {
            path.name: path.stat().st_mtime_ns for path in (self.root / ".work/units" / function).glob("*.safetensors")
        }

    def snapshot(self):
        files = (path for path in self.root.rglob("*") if path.is_file())
        return {path: path.read_bytes() for path in files if not {".git", ".dvc"} & set(path.parts)}

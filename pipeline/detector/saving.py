"""A detector's folder. It holds no pickle, and nothing in it is run as code."""

from collections.abc import Iterable
from pathlib import Path

from pipeline.detector import self_check
from pipeline.detector.cascade import Cascade
from pipeline.detector.familiarity import Familiarity
from pipeline.detector.members.registry import member_from_state, member_state
from pipeline.detector.memory import Memory
from pipeline.detector.model import Detector, needs_backbone
from pipeline.detector.stack import Stack
from pipeline.device import detect
from pipeline.errors import UserError
from pipeline.fitted import State
from pipeline.store.atomic import read_json, write_json, write_text
from pipeline.store.fingerprint import fingerprint, installation
from pipeline.store.state import load_state, save_state
from pipeline.views.backbone import Runner
from pipeline.views.kinds import view_from_state, view_state
from pipeline.views.pretrained import Pretrained
from pipeline.views.runners import DirectRunner
from pipeline.views.words import FIRST_RULES

# Raise it with any change to what a state holds, and give MIGRATIONS a step from the one before.
FORMAT = 3
INDEX, STATE, CARD, PACKED = "detector.json", "state.safetensors", "MODEL_CARD.md", "backbones"


def _from_format_1(state: State) -> State:
    for view in state["views"].values():
        view["settings"]["word_rules"] = FIRST_RULES
    for member in state["members"].values():
        member["kind"] = "mvir" if "mvir" in member else "views"
    return state | {"memory": None, "familiarity": None, "cascades": {}, "ignores_style": False}


# From each earlier format to the next.
MIGRATIONS = {1: _from_format_1, 2: lambda state: state | {"fallbacks": {}}}


def _packed(folder: Path, view: Pretrained) -> Path:
    return folder / PACKED / fingerprint([view.model_, view.revision_])[:12]


def save_detector(detector: Detector, folder: Path, card: str, runner: Runner, pack: bool = False) -> None:
    state = {
        "format": FORMAT,
        "classes": detector.classes,
        "views": {name: view_state(view) for name, view in detector.views.items()},
        "members": {name: member_state(member) for name, member in detector.members.items()},
        "stacks": {name: vars(stack) for name, stack in detector.stacks.items()},
        "fallbacks": {name: vars(stack) for name, stack in detector.fallbacks.items()},
        "threshold": detector.threshold,
        "reading": detector.reading,
        "card": detector.card,
        "memory": detector.memory and detector.memory.state(),
        "familiarity": detector.familiarity and vars(detector.familiarity),
        "cascades": {name: cascade.state() for name, cascade in detector.cascades.items()},
        "cheap_members": [
            name for name, member in detector.members.items() if not needs_backbone(member.inputs, detector.views)
        ],
        "ignores_style": detector.ignores_style,
        "self_check": self_check.record(detector, runner),
    }
    save_state(folder / STATE, state)
    for view in detector.backbones if pack else []:
        if not _packed(folder, view).exists():
            view.backbone.pack(_packed(folder, view))
    backbones = {view.model_: view.revision_ for view in detector.backbones}
    facts = {"classes": detector.classes, "threshold": detector.threshold, "backbones": backbones}
    write_json(folder / INDEX, {"format": FORMAT} | facts | {"versions": installation()})
    write_text(folder / CARD, card)


def _require_format(folder: Path) -> None:
    if not (folder / INDEX).is_file():
        inside = [str(index.parent) for pattern in ("*", "*/*") for index in sorted(folder.glob(f"{pattern}/{INDEX}"))]
        advice = f"Did you mean {' or '.join(inside)}?" if inside else "`dvc repro` makes them under models/."
        raise UserError(f"{folder} is not a detector: it has no {INDEX}. {advice}")
    try:
        found = int(read_json(folder / INDEX)["format"])
    except ValueError, KeyError, TypeError:
        raise UserError(f"{folder / INDEX} is damaged. Copy the detector again.") from None
    if found > FORMAT:
        raise UserError(f"{folder} has format {found}, and this Veriview reads up to {FORMAT}. Upgrade Veriview.")
    if not (folder / STATE).is_file():
        raise UserError(f"{folder} is damaged: {STATE} is missing. Copy the detector again.")


def _current_state(folder: Path) -> State:
    _require_format(folder)
    state = load_state(folder / STATE)
    # The number in the state is the one that a checksum covers. Format 1 had none there.
    for number in range(state.get("format", 1), FORMAT):
        state = MIGRATIONS[number](state)
    return state


def load_detector(folder: Path, device: str = "auto", *, lazily: bool = False) -> Detector:
    """With `lazily`, a cascade's costly members, and so torch, are loaded and checked when an item first needs one."""
    if device not in ("auto", "cpu"):
        detect(device)  # refused now, whether or not an item comes to need it
    state = _current_state(folder)
    detector = Detector(
        state["classes"],
        {name: view_from_state(view) for name, view in state["views"].items()},
        {},
        {name: Stack(**stack) for name, stack in state["stacks"].items()},
        state["threshold"],
        state["reading"],
        state["card"],
        state["memory"] and Memory(**state["memory"]),
        state["familiarity"] and Familiarity(**state["familiarity"]),
        {name: Cascade.from_state(cascade) for name, cascade in state["cascades"].items()},
        state["ignores_style"],
        {name: Stack(**stack) for name, stack in state["fallbacks"].items()},
    )
    for view in detector.backbones:
        if _packed(folder, view).is_dir():
            view.packed = str(_packed(folder, view).resolve())
    # Backbones run at the precision of training, unless that would have to be emulated here.
    precision = "float32" if detector.reading["precision"] == "float32" else "auto"

    def load_members(names: Iterable[str]) -> None:
        for name in names:
            detector.members[name] = member_from_state(state["members"].pop(name))
            detector.members[name].attach(detector.views, device)

    def load_the_rest() -> None:
        load_members(list(state["members"]))
        self_check.verify(detector, DirectRunner(device, precision), state["self_check"], folder)

    may_spare_backbones = detector.cascades or detector.fallbacks
    if may_spare_backbones:
        load_members(state["cheap_members"])
        self_check.verify_cheap(detector, state["self_check"], folder)
    if may_spare_backbones and lazily:
        detector.load_costly = load_the_rest
    else:
        load_the_rest()
    return detector

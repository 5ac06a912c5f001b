"""veriview preset: writes a preset's values into params.yaml."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from pipeline import config, layout
from pipeline.cli import workspace
from pipeline.errors import UserError, choices

DEFAULT = "default"


def run(arguments: Namespace) -> None:
    values, presets = workspace.read_params(), read_presets(Path())
    if arguments.name not in presets:
        raise UserError(f"There is no preset {arguments.name!r}. {choices(arguments.name, presets)}")
    changes = apply(presets[arguments.name], values)
    config.parse(values)
    workspace.write_params(values)
    print("\n".join([f"params.yaml now follows the {arguments.name} preset.", *changes]))


def read_presets(root: Path) -> dict[str, dict[str, Any]]:
    """Each preset's values by their dotted names, on top of the default one's."""
    default = config.read_yaml(root / layout.PRESETS / f"{DEFAULT}.yaml")
    return {path.stem: {**default, **config.read_yaml(path)} for path in sorted((root / layout.PRESETS).glob("*.yaml"))}


def apply(preset: dict[str, Any], values: Any) -> list[str]:
    """Writes the preset into `values`, and gives a line for each change."""
    changes = []
    for name, value in preset.items():
        *path, key = name.split(".")
        section = values
        for part in path:
            section = section.setdefault(part, {})
        if section.get(key) != value:
            changes.append(f"  {name}: {section.get(key)} -> {value}")
            workspace.replace_value(section, key, value)
    return changes


def nearest(presets: dict[str, dict[str, Any]], values: Any) -> str:
    """The preset that the fewest of the values depart from. Of equals, it is the one most like the default."""

    def departures(name: str, current: dict[str, Any]) -> int:
        return sum(current.get(key, value) != value for key, value in presets[name].items())

    dotted = _dotted(values)
    return min(presets, key=lambda name: (departures(name, dotted), departures(name, presets[DEFAULT])))


def _dotted(section: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    values = {}
    for key, value in section.items():
        values[f"{prefix}{key}"] = value
        if isinstance(value, dict):
            values |= _dotted(value, f"{prefix}{key}.")
    return values

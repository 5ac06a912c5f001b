"""veriview preset: writes a preset's values into params.yaml."""

from argparse import Namespace
from pathlib import Path

from pipeline import config
from pipeline.cli import workspace
from pipeline.errors import UserError, choices


def run(arguments: Namespace) -> None:
    values = workspace.read_params()
    presets = {path.stem: path for path in sorted(Path("presets").glob("*.yaml"))}
    if arguments.name not in presets:
        raise UserError(f"There is no preset {arguments.name!r}. {choices(arguments.name, presets)}")
    changes = []
    for name, value in {
        **config.read_yaml(presets["default"]),
        **config.read_yaml(presets[arguments.name]),
    }.items():
        *path, key = name.split(".")
        section = values
        for part in path:
            section = section.setdefault(part, {})
        if section.get(key) != value:
            changes.append(f"  {name}: {section.get(key)} -> {value}")
            workspace.replace_value(section, key, value)
    config.parse(values)
    workspace.write_params(values)
    print("\n".join([f"params.yaml now follows the {arguments.name} preset.", *changes]))

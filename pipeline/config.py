"""The types of params.yaml. The values live there alone; docs/parameters.md explains them."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PlainSerializer,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)
from ruamel.yaml import YAML, YAMLError

from pipeline import layout
from pipeline.errors import UserError, choices

DATASET_NAME = r"[a-z][a-z0-9_-]*"
# The view that a dataset with a --column has beside `text_views`.
COLUMNS_VIEW = "columns"


def _distinct(values: list[Any]) -> list[Any]:
    if len(set(values)) < len(values):
        raise ValueError("lists a value twice")
    return values


def _listed(value: Any) -> Any:
    return [] if value is None else value if isinstance(value, list) else [value]


Distinct = AfterValidator(_distinct)
Filled = Field(min_length=1)
Names = Annotated[list[str], Filled, Distinct]
Share = Annotated[float, Field(ge=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]
ViewName = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]*$")]
# A lone column is written without a list around it.
Columns = Annotated[
    list[str], BeforeValidator(_listed), PlainSerializer(lambda names: names[0] if len(names) == 1 else names)
]
# One model, or one for each language code with `other` for the rest.
Model = str | dict[str, str]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Source(Section):
    """How a dataset is read. `veriview add` writes it."""

    reader: str = "table"
    language: str = "en"
    max_tokens: PositiveInt | None = None
    text: list[str] = []
    label: Columns = []  # several are annotators' votes
    fake: list[str] = []
    real: list[str] = []
    ignore: list[str] = []
    image: Columns = []
    column: list[str] = []  # metadata that the detector may read
    slice: list[str] = []  # columns that only divide the scores
    id: str | None = None
    split: str | None = None
    group: str | None = None
    date: str | None = None
    valid_from: str | None = None
    test_from: str | None = None
    sheet: str | None = None
    encoding: str | None = None

    def changed(self, **values: Any) -> Self:
        return self.model_validate(self.model_dump() | values)


class Tokens(Section):
    model: Model
    max_tokens: PositiveInt


class Regions(Section):
    model: str
    max_images: PositiveInt


class Training(Section):
    start: Literal["spectral", "random_axes", "random"]
    hidden: list[PositiveInt]
    epochs: PositiveInt
    patience: NonNegativeInt
    min_gain: Share
    batch_size: PositiveInt
    learning_rate: PositiveFloat
    kl_warmup: NonNegativeInt
    variance_floor: NonNegativeFloat
    weigh_latent: bool
    source_view: str
    alpha: Annotated[float, Field(ge=0, le=1)]
    max_subsets: PositiveInt

    @model_validator(mode="after")
    def _axes_are_linear(self) -> Self:
        if self.hidden and self.start != "random":
            raise ValueError(f"hidden layers have no {self.start} start, so set training.start to 'random'")
        return self


class Switch(Section):
    enabled: bool


class Pairs(Switch):
    model: Model


class Grid(Switch):
    latents: Annotated[list[PositiveInt], Filled, Distinct]
    classifiers: Names
    recipe: Literal["sized", "authors"]


class Subsets(Switch):
    autoencoder: str
    latent: PositiveInt
    search: Literal["all", "greedy"]
    limit: PositiveInt


class Mvir(Switch):
    width: PositiveInt
    heads: PositiveInt
    layers: PositiveInt
    dropout: Share
    epochs: PositiveInt
    patience: NonNegativeInt
    batch_size: PositiveInt
    learning_rate: PositiveFloat
    diversity: NonNegativeFloat
    standardise: bool
    residual: bool
    tuned_layers: NonNegativeInt

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width ({self.width}) must be a multiple of heads ({self.heads})")
        return self


class Sweep(Switch):
    values: Annotated[list[PositiveInt], Filled, Distinct]


class MvirStudies(Section):
    tuned: bool
    ablations: Switch
    layers: Sweep
    views: Sweep


class Tuning(Switch):
    view: str
    from_layer: PositiveInt | None
    layers: PositiveInt | None
    folds: Annotated[int, Field(ge=2)]
    epochs: PositiveInt
    batch_size: PositiveInt
    learning_rate: PositiveFloat


class Detector(Section):
    model: str
    folds: Annotated[int, Field(ge=2)]
    min_recall: Annotated[float, Field(gt=0, le=1)] | None
    min_precision: Annotated[float, Field(gt=0, le=1)] | None
    cascade: bool
    ignore_style: bool
    refit_on_all: bool
    pack_backbones: bool

    @model_validator(mode="after")
    def _one_goal(self) -> Self:
        if self.min_recall and self.min_precision:
            raise ValueError("one threshold meets one goal, so set min_recall or min_precision, not both")
        return self


class Compute(Section):
    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")] = "auto"
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    workers: NonNegativeInt = 0
    threads: NonNegativeInt = 0
    scheduler: str | None = None
    timeout: PositiveFloat = 30


class Params(Section):
    datasets: Annotated[list[Annotated[str, Field(pattern=f"^{DATASET_NAME}$")]], Filled, Distinct]
    sources: dict[str, Source]
    keep_dateline: bool
    split_seed: Seed
    seeds: Annotated[list[Seed], Filled, Distinct]
    choose_by: Literal["macro_f1", "accuracy"]
    text_views: Annotated[list[ViewName], Filled, Distinct]
    view_settings: dict[str, dict[str, Any]]
    scaling: Literal["balanced", "minmax"]
    autoencoders: Names
    training: Training
    grid: Grid
    subsets: Subsets
    single_views: Switch
    references: Switch
    views: PositiveInt
    tokens: Tokens
    regions: Regions
    # Optional, so that `add` and `preset` work in a workspace from a release without it.
    pairs: Pairs = Pairs(enabled=False, model={})
    mvir: Mvir
    mvir_studies: MvirStudies
    tuning: Tuning
    detector: Detector
    compute: Compute

    def views_of(self, dataset: str) -> list[str]:
        """What the autoencoders and the other studies read."""
        has_columns = dataset in self.sources and self.sources[dataset].column
        return [*self.text_views, COLUMNS_VIEW] if has_columns else self.text_views

    @model_validator(mode="after")
    def _lists_are_described(self) -> Self:
        if COLUMNS_VIEW in self.text_views and any(source.column for source in self.sources.values()):
            raise ValueError(f"text_views has {COLUMNS_VIEW!r}, which is the view of each --column. Rename yours.")
        if "tables" in self.datasets:
            raise ValueError("datasets has 'tables', but metrics/tables is the report's folder, so rename the dataset")
        for names, section in (("datasets", "sources"), ("text_views", "view_settings")):
            known = getattr(self, section)
            for name in getattr(self, names):
                if name not in known:
                    raise ValueError(f"{names} has {name!r}, which is not in {section}. {choices(name, known)}")
        return self


def _describe(error: ValidationError) -> str:
    """One line for each mistake, naming the parameter."""
    lines = []
    for mistake in error.errors():
        path = [str(part) for part in mistake["loc"]]
        if mistake["type"] == "extra_forbidden":
            text = f"is not a parameter. {choices(path[-1], _siblings(path))}"
        elif mistake["type"] == "missing":
            text = "is missing. Put it back, or run `veriview upgrade` to restore its default."
        elif mistake["type"] == "value_error":
            text = str(mistake["ctx"]["error"])
        else:
            text = f"is {mistake['input']!r}. {mistake['msg']}."
        lines.append(f"  {'.'.join(path)}: {text}" if path else f"  {text}")
    return "params.yaml needs mending:\n" + "\n".join(lines)


def _siblings(path: list[str]) -> list[str]:
    section: Any = Params
    for part in path[:-1]:
        fields = getattr(section, "model_fields", None)
        section = fields[part].annotation if fields else get_args(section)[-1]
    return list(section.model_fields)


def read_yaml(path: Path) -> Any:
    """The file's values, with its comments kept for writing it back."""
    if not path.is_file():
        raise UserError(f"There is no {path} here. Go to a workspace, or make one with `veriview init DIR`.")
    try:
        return YAML().load(path.read_bytes())
    except YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {error}") from None


def parse(values: Any) -> Params:
    try:
        return Params.model_validate(_plain(values))
    except ValidationError as error:
        raise UserError(_describe(error)) from None


def load(path: Path = layout.PARAMS) -> Params:
    return parse(read_yaml(path))


def _plain(value: Any) -> Any:
    """Built-in types in place of ruamel.yaml's comment-carrying ones."""
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return next((kind(value) for kind in (bool, int, float, str) if isinstance(value, kind)), value)

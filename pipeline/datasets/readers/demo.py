"""Synthetic posts. The label shows partly in the wording and partly in the image, so both are worth reading.

An image holds a few small marks. As a rule a real post's are all stars or all rings, and a fake has both kinds.
So no one mark tells anything, and it pays to look in several places.
"""

import math
from collections.abc import Iterator
from itertools import cycle, product
from pathlib import Path
from random import Random

from PIL import Image, ImageDraw

from pipeline.datasets.labels import FAKE, REAL
from pipeline.datasets.readers.locate import locate
from pipeline.datasets.rows import Reading, Row
from pipeline.store.atomic import read_json

LAYOUT = '  demo.json, holding {"seed": 0, "items": 600}'
SIZE, CELL = 96, 32
OPENINGS = {
    FAKE: "Shocking secret|They are hiding it|Share before it is deleted|You will not believe it|Leaked truth",
    REAL: "Audit finds|Records show|Officials confirm|Survey indicates|Minutes report",
}
CLOSINGS = {
    FAKE: "insiders whisper|nobody dares to admit|and the media stays silent|a total scandal",
    REAL: "a statement said|according to the filing|figures suggest|pending a review",
}
NEUTRAL = "Update|Today|Local news|In brief|This week", "for now|once again|as of noon|this season"
BODY = (
    "the council|a hospital|the water board|a bakery|the transit agency|a school|the port|a farm co-op|the museum",
    "closes|expands|sells|repairs|delays|inspects|moves|funds|replaces|opens",
    "a bridge|two clinics|its archive|a reservoir|the night buses|a stadium|its orchard|a wind farm|the ferry",
    "in the north|near the river|downtown|by the coast|in the valley|at the border|on the island|uptown",
    "after floods|before winter|amid protests|despite costs|during the fair|since spring|over a dispute",
)
# How often a sign appears in a post: for its own class, and against it.
WORDING, AGAINST = 0.42, 0.07
# How often an image has marks of both kinds.
MIXED = {FAKE: 0.94, REAL: 0.06}
# The least and the most in an image. The number varies, so that the amount of one kind says little.
MARKS = 2, 8


def read(reading: Reading) -> Iterator[Row]:
    recipe = read_json(locate(reading.folder, LAYOUT, "demo.json"))
    (reading.scratch / "images").mkdir(parents=True, exist_ok=True)
    for number in range(recipe["items"]):
        random = Random(f"{recipe['seed']}-{number}")
        label = random.choice([FAKE, REAL])
        path = reading.scratch / "images" / f"{number}.png"
        _draw(path, random, mixed=random.random() < MIXED[label])
        yield Row(f"demo:{number}", _write(random, label), {"label": label}, {path.name: path}, id=f"demo-{number}")


def _write(random: Random, label: str) -> str:
    other = REAL if label == FAKE else FAKE
    opening, closing = (
        random.choices([signs[label], signs[other], neutral], [WORDING, AGAINST, 1 - WORDING - AGAINST])[0]
        for signs, neutral in zip((OPENINGS, CLOSINGS), NEUTRAL, strict=True)
    )
    opening, *body, closing = (random.choice(options.split("|")) for options in (opening, *BODY, closing))
    return f"{opening}: {' '.join(body)}, {closing}."


def _draw(path: Path, random: Random, mixed: bool) -> None:
    def muted() -> tuple[int, ...]:
        return tuple(random.randint(60, 190) for _ in range(3))

    image = Image.new("RGB", (SIZE, SIZE), muted())
    canvas = ImageDraw.Draw(image)
    for _ in range(3):
        left, top = random.randint(-10, SIZE - 20), random.randint(-10, SIZE - 20)
        box = (left, top, left + random.randint(15, 45), top + random.randint(15, 45))
        canvas.rectangle(box, fill=muted())
    kinds = random.sample([_star, _ring], 2 if mixed else 1)
    centres = random.sample(list(product(range(CELL // 2, SIZE, CELL), repeat=2)), random.randint(*MARKS))
    for mark, (x, y) in zip(cycle(kinds), centres):
        mark(canvas, x, y)
    image.save(path)


def _star(canvas: ImageDraw.ImageDraw, x: int, y: int) -> None:
    spikes = [(12 if point % 2 else 5, point * math.pi / 8) for point in range(16)]
    canvas.polygon([(x + reach * math.cos(turn), y + reach * math.sin(turn)) for reach, turn in spikes], "white")


def _ring(canvas: ImageDraw.ImageDraw, x: int, y: int) -> None:
    canvas.circle((x, y), 9, outline="white", width=3)

"""Where MViR looked in a few test images: for its decision, and in each of its views."""

import io
from pathlib import Path

from PIL import Image

from pipeline.items.images import open_image
from pipeline.report.analysis import Analysis
from pipeline.report.document import Block, Gallery, Paragraph, Picture
from pipeline.report.drawing import data_url
from pipeline.report.formatting import Row, shortened

# Heights in the page's pixels. Eight small maps fill a line, and two large ones a phone's.
LARGE, SMALL = 168, 108


def attention_maps(analysis: Analysis) -> list[Block]:
    blocks = [block for seen in analysis.detector["attention"] for block in _item(analysis, seen)]
    introduction = Paragraph(
        "The first test items of each class. A map is bright where the regions weighed most. The decision's map blends "
        "the views' maps, by the weights that the deciding cue gave them."
    )
    return [introduction, *blocks] if blocks else []


def _map(file: Path, height: int, caption: str) -> Picture:
    """It has all the item's images side by side."""
    with Image.open(file) as picture:
        return Picture(data_url(file.read_bytes(), "jpeg"), height * picture.width // picture.height, caption)


def _image(file: str) -> Picture:
    open_image(Path(file)).save(content := io.BytesIO(), "JPEG")
    return Picture(data_url(content.getvalue(), "jpeg"), LARGE, "The image")


def _item(analysis: Analysis, seen: Row) -> list[Block]:
    item, folder = analysis.dataset.items.row(seen["row"], named=True), analysis.detector_folder
    images = map(_image, item["images"][: analysis.params.regions.max_images])
    facts = [f"For the decision, the heaviest region has {seen['contrast']:.1f} times the mean weight."]
    if seen["tokens"]:
        facts.append(f"The heaviest tokens are {', '.join(f'“{token}”' for token in seen['tokens'])}.")
    if seen["overlap"] is not None:
        facts.append(f"The views' overlap is {seen['overlap']:.2f}.")
    return [
        Paragraph(shortened(item["text"]), opening=f"{shortened(item['id'])}, {shortened(item[analysis.target])}:"),
        Gallery([*images, _map(folder / seen["picture"], LARGE, "The decision")]),
        Gallery([_map(folder / file, SMALL, f"View {view}") for view, file in enumerate(seen["views"], 1)]),
        Paragraph(" ".join(facts), style="note"),
    ]

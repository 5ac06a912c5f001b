"""Input past these is refused. They are far above real use; docs/data.md lists them."""

FIELD_CHARACTERS = 10_000_000
TEXT_FILE_BYTES = 4 * 2**30
IMAGE_PIXELS = 100_000_000
ARCHIVE_BYTES = 100 * 2**30
ARCHIVE_FILES = 2_000_000
CLASSES = 200

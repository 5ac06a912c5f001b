"""Input past these is refused. They are far above real use; docs/files.md and docs/data.md list them."""

FIELD_CHARACTERS = 10_000_000
TEXT_FILE_BYTES = 4 * 2**30
SHEET_CELLS = 30_000_000  # in a sheet that is mostly empty
ARCHIVE_BYTES = 100 * 2**30
ARCHIVE_FILES = 2_000_000
CLASSES = 200

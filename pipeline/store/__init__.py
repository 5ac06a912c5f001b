"""File formats and the caches under `.work/`."""

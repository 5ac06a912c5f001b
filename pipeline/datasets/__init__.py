"""From raw files to the item table, its splits and its audit."""

"""Tables as people save them, read as rows of text."""

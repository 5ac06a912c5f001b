"""MViR: multi-view visual-semantic representation."""

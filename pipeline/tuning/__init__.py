"""Trains the top layers of a language model from the cached output of the lower ones."""

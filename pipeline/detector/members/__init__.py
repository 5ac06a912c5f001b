"""The models that a detector can be made of, one kind to a file."""

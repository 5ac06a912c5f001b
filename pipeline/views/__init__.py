"""Ways to turn a text or an image into numbers."""

"""The experiments of both papers, their scores and their statistics."""

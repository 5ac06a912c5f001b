"""Loads a detector and scores items with it. Nothing here is needed only for training."""

"""The seven classifiers, each sized to the data or set as the paper's authors set it."""

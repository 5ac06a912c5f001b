"""Makes a detector from the feature store and the studies: candidates, folds, stacking and the card."""

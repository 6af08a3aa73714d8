"""Running the rules again on folds and resamples of the rows."""

"""Pre-test and variable-selection rules."""

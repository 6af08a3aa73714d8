"""The statsmodels-style models: a thin layer with no arithmetic in it."""

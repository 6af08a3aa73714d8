"""Plots of a fit, a file for each subject."""

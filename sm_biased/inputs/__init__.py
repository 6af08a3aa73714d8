"""Frames, arrays, formulas and chunks, checked and turned into float64 rows."""

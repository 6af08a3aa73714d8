"""Absorbed fixed effects on plain arrays: sum the rows by level, solve, then subtract."""

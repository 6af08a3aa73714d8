"""Stein rules."""

"""Covariances of least squares, each with the reference that its tests use."""

"""Data that arrive in chunks or live on a cluster."""

"""The saved format."""

"""Rules that use non-sample information."""

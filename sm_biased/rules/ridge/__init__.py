"""Ridge and its relatives."""

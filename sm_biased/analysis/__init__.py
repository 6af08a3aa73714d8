"""What is computed from a fit: tests, risk tables, ridge paths, validation and sensitivity."""

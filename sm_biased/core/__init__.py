"""The arithmetic that every estimator shares."""

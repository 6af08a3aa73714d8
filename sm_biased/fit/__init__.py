"""A fit: the base estimate under its covariance, the estimators applied to it, its saved state."""

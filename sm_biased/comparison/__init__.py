"""Several rules on one set of statistics, and the results that users hold."""

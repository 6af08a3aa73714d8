"""Two factors that only movers tell apart, such as workers and firms, or pupils and teachers."""

"""Find the best subset of columns for a linear regression, and prove it."""

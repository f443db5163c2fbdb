"""Linear algebra on standardised columns."""

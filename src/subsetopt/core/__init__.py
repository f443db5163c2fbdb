"""The vocabulary that every layer shares: problems, losses, criteria, options and outcomes."""

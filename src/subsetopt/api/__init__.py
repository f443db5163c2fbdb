"""The functions that run one search: from a user's table and options to a result."""

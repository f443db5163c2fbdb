"""Saves a search to a file, and resumes it."""

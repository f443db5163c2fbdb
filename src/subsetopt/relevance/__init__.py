"""Minimum redundancy, maximum relevance."""

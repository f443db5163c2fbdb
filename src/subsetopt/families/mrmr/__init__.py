"""Minimum redundancy and maximum relevance, alone or as a constraint on another loss."""

"""Compiled code that the families share."""

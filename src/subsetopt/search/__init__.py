"""Runs a method on a family, and reports what it found and proved. It knows no loss."""

"""What the readers of files and of frames must agree on."""

GAPS = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>")
"""The words that mark a missing value."""

MOST_ANSWERS = 20
"""The most levels that ordered answers, such as 1, 2 and 3+, can have."""

"""Files as people save them, turned into data frames."""

from subsetopt.files.reading import GAPS, read_table

__all__ = ["GAPS", "read_table"]

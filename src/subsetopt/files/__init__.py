"""Files as people save them, turned into data frames."""

from subsetopt.files.reading import read_table

__all__ = ["read_table"]

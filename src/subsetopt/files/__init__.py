"""Files as people save them, turned into data frames."""

from subsetopt.files.reading import read_table
from subsetopt.files.settings import GAPS

__all__ = ["GAPS", "read_table"]

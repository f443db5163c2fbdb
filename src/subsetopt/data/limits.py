"""Sizes past which input is refused before it can exhaust the memory."""

from subsetopt.core.errors import InputError

MIN_ROWS = 3
MAX_COLUMNS = 1_000_000
MAX_CELLS = 1_000_000_000
MAX_LEVELS = 2_000
MAX_CLASSES = 100
MAX_COUNTED_LEVELS = 100_000  # in a table that is read in batches
MAX_FORMULA_TERMS = 50_000
MAX_INTERACTION_ORDER = 8
MAX_BASIS_COLUMNS = 100


def check_columns(columns: int) -> None:
    """Refuse a matrix that is too wide to search."""
    if columns > MAX_COLUMNS:
        raise InputError(f"The data has {columns:,} encoded columns, and the limit is {MAX_COLUMNS:,}. Pass fewer.")


def check_cells(rows: int, columns: int) -> None:
    """Refuse to build a dense matrix that is too large."""
    check_columns(columns)
    if rows * columns > MAX_CELLS:
        raise InputError(
            f"The data would become a dense matrix of {rows:,} x {columns:,}, and the limit is {MAX_CELLS:,} cells. "
            "Pass fewer rows or columns, or pool rare levels with min_level_rows=. "
            "With ridge= and squared loss, a sparse matrix stays sparse."
        )

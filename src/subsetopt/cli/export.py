"""`subsetopt export`"""

EXAMPLES = ["export --help"]


def export() -> None:
    """Not written yet."""
    raise NotImplementedError

"""`subsetopt mrmr`"""

EXAMPLES = ["mrmr --help"]


def mrmr() -> None:
    """Not written yet."""
    raise NotImplementedError

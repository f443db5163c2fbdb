"""`subsetopt path`"""

import subsetopt
from subsetopt.cli.checking import Sizing
from subsetopt.cli.output import Output
from subsetopt.cli.search import Search
from subsetopt.cli.source import Source

EXAMPLES = [
    "path sales.csv --target price --max-size 10",
    "path sales.csv --target price --cv 10 --one-se",
    "path --example diabetes --criterion aic --json",
]


def path(source: Source, search: Search, sizing: Sizing, output: Output) -> None:
    """Find the subset of least loss at every size, and mark the best by the criterion."""
    function, extra = sizing.instead_of(subsetopt.path)
    output.run(function, source, search, **extra)

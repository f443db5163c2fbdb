"""`subsetopt path`"""

import subsetopt
from subsetopt.cli.output import Output
from subsetopt.cli.search import Search
from subsetopt.cli.source import Source

EXAMPLES = [
    "path sales.csv --target price --max-size 10",
    "path --example diabetes --criterion aic --json",
]


def path(source: Source, search: Search, output: Output) -> None:
    """Find the subset of least loss at every size, and mark the best by the criterion."""
    output.check(source.file)
    sizes = search.run(subsetopt.path, source)
    output.deliver(sizes, sizes.best)

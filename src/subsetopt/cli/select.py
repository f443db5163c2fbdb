"""`subsetopt select`"""

import subsetopt
from subsetopt.cli.output import Output
from subsetopt.cli.search import Search
from subsetopt.cli.source import Source

EXAMPLES = [
    "select --example diabetes",
    "select sales.csv --target price --criterion bic --n-best 5",
    "select sales.xlsx --target price --exclude id,date --missing fill",
    "select sales.csv --formula 'price ~ area * age' --save model.json",
]


def select(source: Source, search: Search, output: Output) -> None:
    """Find the subset of columns that minimises a criterion, and prove it."""
    output.check(source.file)
    best = search.run(subsetopt.select, source)
    output.deliver(best, best)

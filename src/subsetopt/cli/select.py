"""`subsetopt select`"""

import subsetopt
from subsetopt.cli.checking import Checking
from subsetopt.cli.output import Output
from subsetopt.cli.search import Search
from subsetopt.cli.source import Source

EXAMPLES = [
    "select --example diabetes",
    "select sales.csv --target price --criterion bic --n-best 5",
    "select sales.csv --target price --validate 10 --report page.html",
    "select sales.xlsx --target price --exclude id,date --missing fill",
    "select sales.csv --formula 'price ~ area * age' --save model.json",
]


def select(source: Source, search: Search, checking: Checking, output: Output) -> None:
    """Find the subset of columns that minimises a criterion, and prove it."""
    function, extra = checking.instead_of(subsetopt.select)
    output.run(function, source, search, **extra)

"""Turn the arguments of a call into a problem."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from subsetopt.data.encoding import Encoding
from subsetopt.data.table import as_table
from subsetopt.options import Options
from subsetopt.problem import Loss, Problem


@dataclass(frozen=True, eq=False)
class Design:
    problem: Problem
    encoding: Encoding
    target: Hashable = None
    notes: tuple[str, ...] = ()


def prepare(X: Any, y: Any, options: Options) -> Design:
    table = as_table(X)
    m = len(table.names)
    loss = Loss(options.loss_name, options.quantile or 0.5)
    problem = Problem(table.values, np.asarray(y, float), np.arange(m + 1), intercept=options.intercept, loss=loss)
    return Design(problem, Encoding(table.names, table.names, range(m), range(m + 1)))

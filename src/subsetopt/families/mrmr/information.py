"""Entropies of pairs of discrete variables."""

import math
from typing import NamedTuple

from subsetopt.core.arrays import Floats, Ints
from subsetopt.kernels.compiler.jit import kernel


class Variables(NamedTuple):
    codes: Ints  # a row for each variable
    levels: Ints  # how many codes each has
    shares: Floats  # of each observation; they add up to one


@kernel
def joint_entropies(variables: Variables, first: int, others: Ints, cells: Floats, out: Floats) -> None:
    """Write the joint entropy of variable `first` with each of `others`.

    Each table of counts is filled in `cells`, which start and end as zeros. One that does not fit there gets NaN.
    """
    codes, levels, shares = variables
    lines = codes[first]
    for j in range(len(others)):
        places, width = codes[others[j]], levels[others[j]]
        out[j] = math.nan
        if levels[first] * width <= len(cells):
            for i in range(len(shares)):
                cells[lines[i] * width + places[i]] += shares[i]
            out[j] = 0.0
            for cell in range(levels[first] * width):
                if cells[cell] > 0:
                    out[j] -= cells[cell] * math.log(cells[cell])
                    cells[cell] = 0.0

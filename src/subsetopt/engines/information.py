"""Entropies of pairs of discrete variables."""

import math

from subsetopt.arrays import Floats, Ints
from subsetopt.engines.jit import kernel


@kernel
def joint_entropies(
    codes: Ints, levels: Ints, shares: Floats, first: int, others: Ints, cells: Floats, out: Floats
) -> None:
    """Write the joint entropy of variable `first` with each of `others`.

    `codes` has a row for each variable, and `shares` add up to one. Each table of counts is filled in `cells`, which
    start and end as zeros. One that does not fit there gets NaN.
    """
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

"""Entropies of pairs of discrete variables."""

import math

from subsetopt.arrays import Floats, Ints
from subsetopt.engines.jit import kernel


@kernel
def joint_entropies(
    codes: Ints, shares: Floats, first: int, order: Ints, others: Ints, cells: Floats, out: Floats
) -> None:
    """Write the joint entropy of variable `first` with each of `others`.

    `codes` has a row for each variable, `shares` add up to one, and `order` sorts the observations by `first`. The
    table of counts is filled a line at a time in `cells`, which start and end as zeros, so its size does not matter.
    """
    lines, n = codes[first], len(order)
    for j in range(len(others)):
        places, entropy, begin = codes[others[j]], 0.0, 0
        for end in range(1, n + 1):
            cells[places[order[end - 1]]] += shares[order[end - 1]]
            if end == n or lines[order[end]] != lines[order[begin]]:
                for at in range(begin, end):
                    share = cells[places[order[at]]]
                    if share > 0:
                        entropy -= share * math.log(share)
                        cells[places[order[at]]] = 0.0
                begin = end
        out[j] = entropy

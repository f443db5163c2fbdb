"""Numbers rounded for reading."""

import math
from collections.abc import Sequence

_MOST_DIGITS = 7


def rounded(value: float, digits: int = 3, sign: str = "") -> str:
    """Keep some significant digits, with an exponent only for extremes.

    >>> [rounded(value) for value in (25136930.0, 1.5, 0.00026431, 2.2937e-06)]
    ['25,100,000', '1.50', '0.000264', '2.29e-06']
    """
    if math.isnan(value):
        return "unknown"
    if not 1e-5 <= abs(value) < 1e12:
        return f"{value:{sign}.{digits}g}" if value else "0"
    scientific = f"{value:.{digits - 1}e}"
    return f"{float(scientific):{sign},.{max(digits - 1 - int(scientific.partition('e')[2]), 0)}f}"


def told_apart(values: Sequence[float], least: int = 4) -> list[str]:
    """Round to the fewest digits that keep different values different."""
    distinct = len({rounded(value, _MOST_DIGITS) for value in values})
    tries = ([rounded(value, digits) for value in values] for digits in range(least, _MOST_DIGITS + 1))
    return next(texts for texts in tries if len(set(texts)) >= distinct)


def percent(share: float, sign: str = "") -> str:
    """Keep two digits, or as many as show that a share is not the whole.

    >>> [percent(share) for share in (0.4312, 0.0057, 0.99968, 12.34)]
    ['43%', '0.57%', '99.97%', '1,230%']
    """
    if math.isnan(share):
        return "unknown"
    digits = 3 if abs(share) >= 1 else 2
    while digits < _MOST_DIGITS and abs(share) < 1 and abs(float(f"{share:.{digits}g}")) == 1:
        digits += 1
    return f"{rounded(100 * share, digits, sign)}%"


def ratio(logarithm: float) -> str:
    """Show a ratio with enough digits to tell how far it is from 1.

    >>> [ratio(value) for value in (1.0, 0.0012, -3.0)]
    ['2.72', '1.0012', '0.0498']
    """
    zeros = -math.floor(math.log10(abs(logarithm))) if 0 < abs(logarithm) < 1 else 0
    return rounded(exp(logarithm), min(max(3, zeros + 1 + (logarithm > 0)), 12))


def exp(value: float) -> float:
    return math.exp(value) if value < 700 else math.inf

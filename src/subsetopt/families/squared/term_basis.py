"""A basis for each term of several columns in which the perspective bound is tight.

That bound gives each column its own curvature, and gains little where columns are collinear, as the dummies of one
categorical are. A term enters whole, so any basis of its span gives the same fits. This one is orthonormal, and makes
the term's block of H diagonal too.
"""

from dataclasses import replace

import numpy as np

from subsetopt.families.linear.fitter import LinearFitter
from subsetopt.kernels.linalg.geometry import Geometry
from subsetopt.kernels.linalg.orthogonal import inverse_factor

_CLEARANCE = 1e7  # a column that is nearer than this to adding no rank stays as it is


def rebased(fitter: LinearFitter) -> tuple[Geometry, float]:
    """Return the columns with new bases, and how many rounding errors each new column may hold."""
    geometry, problem, m = fitter.geometry, fitter.problem, fitter.problem.n_columns
    factor = inverse_factor(geometry.columns, geometry.tolerances).T  # times its transpose, H
    is_clear = geometry.tolerances[:m] * np.linalg.norm(factor, axis=1) < 1 / _CLEARANCE
    is_clear[fitter.full.dependent] = False
    clear, terms = np.flatnonzero(is_clear), problem.term_of_column[is_clear]
    widths = np.bincount(terms)[terms]

    columns, tolerances, errors = geometry.columns.copy(), geometry.tolerances.copy(), 0.0
    for width in np.unique(widths[widths > 1]):
        members = clear[widths == width].reshape(-1, width)
        old = columns[members]
        triangles = np.linalg.qr(old.mT, mode="r")
        whitened = triangles @ factor[members]
        mixing = np.linalg.solve(triangles, np.linalg.eigh(whitened @ whitened.mT)[1]).mT
        columns[members], tolerances[members] = mixing @ old, (np.abs(mixing) @ tolerances[members, None])[..., 0]
        errors = max(errors, width * float(np.abs(mixing).sum(axis=2).max()))
    return replace(geometry, columns=columns, tolerances=tolerances), errors

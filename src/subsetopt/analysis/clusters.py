"""Clusters of terms that can nearly stand in for each other, and so split their vote."""

from collections.abc import Hashable, Sequence

import numpy as np
from scipy.sparse import csr_array, issparse

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.problem import Problem
from subsetopt.core.rules import Subset
from subsetopt.data import Design
from subsetopt.kernels.linalg.geometry import Geometry, geometry_of
from subsetopt.results.clusters import LEAST_SIMILARITY, Cluster, named_clusters

_MOST_COLUMNS = 1500
_WIDEST = 100


def similarities(problem: Problem, geometry: Geometry, terms: Ints) -> Floats:
    """Return how alike each two terms are: the absolute correlation of single columns.

    For wider terms it is the root mean square of the canonical correlations, with a zero for each that one term lacks.
    """
    bases = [_basis(geometry.columns[problem.starts[term] : problem.starts[term + 1]]) for term in terms]
    widths, vectors = np.array([len(basis) for basis in bases]), np.vstack(bases)
    firsts = widths.cumsum() - widths
    overlaps = np.add.reduceat(np.add.reduceat((vectors @ vectors.T) ** 2, firsts, axis=0), firsts, axis=1)
    return np.sqrt(np.minimum(overlaps / np.maximum.outer(widths, widths), 1.0))


def most_chosen(problem: Problem, shares: Floats) -> Ints:
    """Return, in order, the terms with the greatest shares, as many as can be compared in a moment."""
    widths = np.diff(problem.starts)
    terms = np.argsort(-shares, kind="stable")
    terms = terms[(shares[terms] > 0) & (widths[terms] <= _WIDEST)]
    return np.sort(terms[widths[terms].cumsum() <= _MOST_COLUMNS])


def find_clusters(
    problem: Problem, geometry: Geometry, members: csr_array, weights: Floats
) -> list[tuple[Subset, float]]:
    """Cluster the terms that some subsets hold. Return each cluster, and the weight of the subsets that meet it."""
    terms = most_chosen(problem, weights @ members)
    if len(terms) < 2:
        return []
    distances = 1 - similarities(problem, geometry, terms)[np.triu_indices(len(terms), 1)]
    if distances.min() > 1 - LEAST_SIMILARITY:
        return []
    from scipy.cluster.hierarchy import fcluster, linkage  # slow to import

    labels = fcluster(linkage(distances, "complete"), 1 - LEAST_SIMILARITY, "distance") - 1
    in_cluster = csr_array((np.ones(len(terms)), (terms, labels)), (problem.n_terms, labels.max() + 1))
    shares = weights @ (members @ in_cluster > 0)
    several = np.flatnonzero(np.bincount(labels) > 1)
    return [(tuple(terms[labels == label].tolist()), min(float(shares[label]), 1.0)) for label in several]


def clusters_among(design: Design, subsets: Sequence[Sequence[Hashable]]) -> list[Cluster]:
    """The same by name, for equally likely subsets of features."""
    problem, encoding = design.problem, design.encoding
    term_of = {encoding.names[f]: term for term in range(problem.n_terms) for f in encoding.features_of((term,))}
    chosen = [{term_of[name] for name in subset if name in term_of} for subset in subsets]
    terms = np.array(sorted(set().union(*chosen)), np.int64)
    if len(terms) < 2:
        return []
    members = csr_array([[term in subset for term in terms] for subset in chosen])
    X, starts = problem.X[:, problem.columns_of(tuple(terms))], np.append(0, np.diff(problem.starts)[terms].cumsum())
    part = Problem(
        csr_array(X).toarray() if issparse(X) else X, problem.y, starts, problem.weights, intercept=problem.intercept
    )
    found = find_clusters(part, geometry_of(part), members, np.full(len(chosen), 1 / len(chosen)))
    return named_clusters(encoding, [(tuple(terms[list(places)].tolist()), share) for places, share in found])


def _basis(columns: Floats) -> Floats:
    if len(columns) == 1:
        return columns
    _, singular, directions = np.linalg.svd(columns, full_matrices=False)
    return directions[singular > 1e-10] if singular[0] else columns[:1]

"""Clusters of near-interchangeable terms, by name."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

from subsetopt.core.rules import Subset
from subsetopt.data.encoding import Encoding

LEAST_SIMILARITY = 0.9
"""Between any two terms of a cluster."""


class Cluster(NamedTuple):
    """Terms that can nearly stand in for each other, and the chance that at least one of them is in the model."""

    features: list[Hashable]
    probability: float


def named_clusters(encoding: Encoding, clusters: Iterable[tuple[Subset, float]]) -> list[Cluster]:
    """Return them with the likeliest first."""
    named = [Cluster([encoding.names[f] for f in sorted(encoding.features_of(terms))], p) for terms, p in clusters]
    return sorted(named, key=lambda cluster: -cluster.probability)

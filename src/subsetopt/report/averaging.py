"""The tables of inclusion probabilities, of clusters, and of what an average rests on."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from subsetopt.core.wording import counted, listing
from subsetopt.report.numbers import rounded
from subsetopt.report.sections import Section
from subsetopt.results.average import Average
from subsetopt.results.clusters import LEAST_SIMILARITY, Cluster

_MOST_TERMS = 30
_MOST_CLUSTERS = 12
_LEAST_SHOWN = 0.05  # of a cluster's chance
_PRIORS = {"beta_binomial": "each number of terms is equally likely", "uniform": "each subset is equally likely"}


def chance(value: float) -> str:
    """Keep what is likely apart from what is certain."""
    if np.isnan(value):
        return ""
    return ">99%" if 0.995 <= value < 1 - 1e-12 else "<1%" if 0 < value < 0.005 else f"{value:.0%}"


def of_inclusion(found: Average) -> Section:
    encoding, inclusion, in_best = found.best.run.encoding, found.inclusion, set(found.best.features)
    names = [name for rank, name in enumerate(inclusion) if rank < _MOST_TERMS or name in in_best]
    features = {encoding.names[feature]: feature for feature in encoding.order}
    means, spreads, signs, rows = found.coefficients, found.spread, found.positive, []
    for name in names:
        label, *others = encoding.labels([features[name]])
        figures = ("", "", "")
        if not others and found.best.run.loss.width == 1:
            mean, spread, sign = (float(np.ravel(table[label])[0]) for table in (means, spreads, signs))
            figures = rounded(mean), rounded(spread), chance(sign)
        rows.append(
            (str(name if others else label), chance(inclusion[name]), *figures, "yes" if name in in_best else "")
        )
    lead = (
        "Every subset of the candidates is weighed by how well it fits for its size. A term's inclusion is the "
        "share of the weight in the subsets that hold it. Its coefficient is the average over all of them, and its "
        "spread is the uncertainty of that. Positive is the chance of a positive effect, if the term is in."
    )
    notes = [f"Not shown: {counted(len(inclusion) - len(names), 'less likely term')}."] * (len(inclusion) > len(names))
    if any(not row[2] for row in rows):
        notes.append("A term with several coefficients shows none here. The result's JSON and its frame have them all.")
    header = ("term", "inclusion", "coefficient", "spread", "positive", "in the best subset")
    return Section("Inclusion probabilities", lead, header, rows, notes=notes, preview=15)


def of_clusters(clusters: Sequence[Cluster], shares: Mapping[Hashable, float]) -> list[Section]:
    """`shares` are the terms' own chances."""
    shown = [cluster for cluster in clusters if cluster.probability >= _LEAST_SHOWN][:_MOST_CLUSTERS]
    rows = []
    for features, probability in shown:
        ranked = sorted(features, key=lambda name: -shares[name])
        rows.append((chance(probability), chance(shares[ranked[0]]), len(ranked), listing(ranked, str, 4)))
    lead = (
        f"The terms of a cluster are correlated by {LEAST_SIMILARITY} or more, so they split their vote. "
        "The first figure is the chance that at least one of them is in."
    )
    notes = [f"Not shown: {counted(len(clusters) - len(shown), 'less likely cluster')}."] * (len(clusters) > len(shown))
    header = ("any", "likeliest", "terms", "names")
    return [Section("Near-interchangeable terms", lead, header, rows, notes=notes)] if rows else []


def of_method(found: Average) -> Section:
    known, run = found.uncertainty, found.best.run
    weights = f"Zellner's prior, {known.weighting}" if known.weighting[0] == "g" else f"exp(-{known.weighting} / 2)"
    rows = [
        ("status", f"{found.status} ({accuracy(found)})"),
        ("weights", f"{weights}; beforehand, {_PRIORS.get(known.model_prior, known.model_prior)}"),
        ("terms", f"{known.inclusion.sum():.1f} on average, and {len(found.best.features):,} in the best subset"),
        ("time", f"{rounded(run.seconds, 2)} s"),
    ]
    return Section("Averaging", rows=rows)


def accuracy(found: Average) -> str:
    if found.status == "exact":
        return "each inclusion probability is proven to within 0.001"
    return f"the inclusion probabilities have standard errors of up to {rounded(found.error, 2)}"


def sections(found: Average) -> list[Section]:
    return [of_inclusion(found), *of_clusters(found.clusters, found.inclusion), of_method(found)]


def evidence(found: Average) -> list[str]:
    """Say how the best subset stands among all the others."""
    inclusion, chosen = found.inclusion, found.best.features
    firm = sum(inclusion[name] >= 0.9 for name in chosen)
    missed = [name for name, share in inclusion.items() if share > 0.5 and name not in chosen]
    held = f"{firm} of its {counted(len(chosen), 'term')} {'has' if firm == 1 else 'have'} a chance of 90% or more"
    return [
        *[f"It is the likeliest of many subsets. Over all of them, {held} of belonging."] * bool(chosen),
        *[f"It leaves out {listing(missed, str)}, more likely in than out."] * bool(missed),
        "It has not been checked on other rows.",
    ]

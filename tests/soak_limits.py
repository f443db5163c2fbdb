"""Limits on coefficients against enumeration, by an oracle that tries every face of the box."""

import itertools
import math
import warnings

import numpy as np
from oracle import flawed

import subsetopt as so

FLAWS = ("plain", "plain", "copy", "double", "total", "constant", "scales", "exact")


def face_losses(X, y, low, high, total):
    """Map each set of columns to its least loss with no coefficient at zero, and every other coefficient zero.

    Each coefficient is at one of its limits or is free, and the free ones solve an ordinary problem. Some optimum has
    free columns with only one solution, so faces with several are passed over.
    """
    ways = [[0.0, None, *(end for end in pair if end and math.isfinite(end))] for pair in zip(low, high, strict=True)]
    lengths, least = np.linalg.norm(X, axis=0), {}
    for face in itertools.product(*ways):
        free = [j for j, value in enumerate(face) if value is None]
        coef = np.array([value or 0.0 for value in face])
        A, b, scales, rest = X[:, free], y - X @ coef, lengths[free], free
        if total is not None and free:  # the shortest free column takes what the others leave of the sum
            last = min(free, key=lengths.__getitem__)
            rest = [j for j in free if j != last]
            A, b, scales = X[:, rest] - X[:, [last]], b - X[:, last] * (total - coef.sum()), lengths[rest]
        elif total is not None and abs(coef.sum() - total) > 1e-12:
            continue
        if rest:
            if not scales.all() or np.linalg.svd(A / scales, compute_uv=False)[-1] < 1e-9 or len(rest) > len(y):
                continue
            coef[rest] = np.linalg.lstsq(A / scales, b)[0] / scales
        if total is not None and free:
            coef[last] = total - coef.sum()
        if (low - 1e-12 <= coef).all() and (coef <= high + 1e-12).all():
            used = tuple(j for j, value in enumerate(face) if value != 0)
            least[used] = min(least.get(used, math.inf), float(np.sum((y - X @ coef) ** 2)))
    return least


def draw(seed):
    """Return data, the options that define its problem, and the ends of each column's range."""
    rng = np.random.default_rng(seed)
    m, n, flaw = rng.integers(4, 7).item(), rng.choice([6, 15, 30]).item(), rng.choice(FLAWS)
    X, y = flawed("none", seed, n, m)
    X[:, 1] = {"copy": X[:, 0], "double": -2 * X[:, 0], "total": X[:, 0] + X[:, 2], "constant": 1}.get(flaw, X[:, 1])
    if flaw == "scales":
        X *= 10.0 ** rng.integers(-3, 4, m)
    if flaw == "exact":
        y = 0.5 * X[:, 0] + 0.5 * X[:, 2]
    ranges = [(0, None), (None, 0), (-1, 0.8), (0, 0.5), (0, 0.25), (None, None), (-0.3, None), (0, 0)]
    picks = rng.integers(len(ranges), size=m) if rng.random() < 0.5 else [rng.integers(len(ranges) - 1)] * m
    options = {"bounds": {j: ranges[pick] for j, pick in enumerate(picks)}, "intercept": rng.random() < 0.6}
    if rng.random() < 0.5:
        options["sum_to"] = rng.choice([1, 1, 0, -0.5]).item()
    if rng.random() < 0.3:
        options["weights"] = rng.uniform(0.2, 5, n)
    a, b, c, d = rng.permutation(m)[:4].tolist()
    constraints = {"include": [a], "together": [[b, c]], "requires": {d: [b]}, "at_most_one": [[a, d]]}
    options |= {name: value for name, value in constraints.items() if rng.random() < 0.15}
    low, high = np.array([ranges[pick] for pick in picks], float).T
    return X, y, options, np.nan_to_num(low, nan=-np.inf), np.nan_to_num(high, nan=np.inf)


def subset_losses(X, y, options, low, high):
    """Map each allowed subset that can meet the limits to its loss. Also return the target's sum of squares."""
    weights, data = options.get("weights", np.ones(len(y))), np.c_[X, y]
    data = (data - np.average(data, axis=0, weights=weights) * options["intercept"]) * np.sqrt(weights)[:, None]
    data[:, np.abs(data).max(axis=0) < 1e-13] = 0
    faces = face_losses(data[:, :-1], data[:, -1], low, high, options.get("sum_to"))

    def allows(chosen):
        return (
            chosen >= set(options.get("include", ()))
            and all(chosen >= set(group) or chosen.isdisjoint(group) for group in options.get("together", ()))
            and all(j not in chosen or chosen >= set(needs) for j, needs in options.get("requires", {}).items())
            and all(len(chosen & set(rivals)) <= 1 for rivals in options.get("at_most_one", ()))
        )

    subsets = (each for k in range(len(y) - 1) for each in itertools.combinations(range(X.shape[1]), k))
    losses = {
        subset: min((loss for used, loss in faces.items() if set(used) <= set(subset)), default=math.inf)
        for subset in subsets
        if allows(set(subset))
    }
    return {subset: loss for subset, loss in losses.items() if loss < math.inf}, data[:, -1] @ data[:, -1]


def check(seed, method="auto"):
    X, y, options, low, high = draw(seed)
    losses, empty = subset_losses(X, y, options, low, high)
    options |= {"method": method, "n_jobs": 1 + seed % 2, "n_best": (1, 1, 3, 100)[seed // 3 % 4]}

    def close(a, b, share=1e-7):
        return abs(a - b) <= share * max(a, b) + 1e-18 * empty

    def needed(share):
        """The subsets that fit better, by this share, than every allowed part of them."""
        return {
            subset: loss
            for subset, loss in losses.items()
            if not any(set(part) < set(subset) and close(loss, other, share) for part, other in losses.items())
        }

    def check_ranking(found, score, sizes):
        ranked = [found, *found.runners_up]
        for each in ranked:
            assert each.status == "optimal"
            assert close(each.loss_value, losses[tuple(each.features)])
            assert each.size == len(each.features)
            assert tuple(each.features) in loose
            assert ((low <= each.coef) & (each.coef <= high)).all()
            assert "sum_to" not in options or abs(each.coef.sum() - options["sum_to"]) < 1e-11 * (
                1 + abs(each.coef).sum()
            )
            assert close(each.loss_value, options.get("weights", np.ones(len(y))) @ (y - each.predict(X)) ** 2)
        last = score(ranked[-1].loss_value, ranked[-1].size) if len(ranked) == options["n_best"] else math.inf
        for subset, loss in strict.items():
            if len(subset) in sizes and score(loss * (1 + 1e-7) + 1e-18 * empty, len(subset)) < last:
                assert list(subset) in [each.features for each in ranked]

    def penalised(loss, size, rows=None):
        return loss / empty + 0.01 * size

    strict, loose, size = needed(1e-7), needed(1e-14), 1 + seed % 4
    with warnings.catch_warnings(action="ignore", category=so.SubsetWarning):
        for goal, score, sizes in [
            ({"criterion": penalised}, penalised, range(99)),
            ({"size": size}, lambda loss, _: loss, range(size + 1)),
        ]:
            try:
                check_ranking(so.select(X, y, **options, **goal), score, sizes)
            except so.InputError:
                assert not any(len(subset) in sizes for subset in losses)
        path = so.path(X, y, **options) if losses else {}
    for size, selection in path.items():
        check_ranking(selection, lambda loss, _: loss, [size])
    for subset, loss in strict.items():  # a size is missing only if a smaller subset is as good
        assert len(subset) in path or any(k < len(subset) and path[k].loss_value <= loss * (1 + 1e-7) for k in path)

"""Nearly dependent columns, and enumeration in extended precision that shares no code or rank rule with the product."""

import itertools
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

LONG = np.longdouble
IS_PRECISE = np.finfo(LONG).eps < 1e-18  # on some platforms it is a plain float
BAND = 1e-13, 1e-11  # a subset with a singular value in here is at the rank tolerance, and nothing is promised of it
LIBRARIES = ("waves", "year", "spectra", "decays", "products", "near sums", "chains", "levels")


def library(kind, rng, n, m):
    """Return m columns whose singular values fall through the rank tolerance."""
    t, X = rng.uniform(0, 1, n), rng.normal(size=(n, m))
    noise = 10.0 ** rng.uniform(-16, -6)
    match kind:
        case "waves":
            waves = [wave(k * t) for wave in (np.sin, np.cos) for k in (1, 2, 3, 0.5, 4)]
            columns = [t**k for k in range(1, 11)] + waves + [np.exp(t), np.log1p(t), 1 / (1 + t), np.sinh(t)]
            X = np.column_stack(columns)[:, rng.permutation(len(columns))[:m]]
        case "year":
            count = rng.integers(4, 10)
            X[:, :count] = (rng.choice([100, 1990]) + np.round(30 * t))[:, None] ** np.arange(1, count + 1)
        case "spectra":
            peaks = rng.integers(4, 12)
            shapes = np.exp(-((np.linspace(0, 1, m) - rng.uniform(0, 1, (peaks, 1))) ** 2) / rng.uniform(0.05, 1))
            X = rng.uniform(0, 1, (n, peaks)) @ shapes + noise * X
        case "decays":
            X = np.exp(-np.outer(t, rng.uniform(0, rng.choice([2, 10]), m)))
        case "products":
            u = np.sin(t) + noise * X[:, 0]
            X = np.column_stack([t**i * u**j for i in range(5) for j in range(5)][1 : m + 1])
        case "near sums" | "chains":
            j = rng.integers(m)
            for _ in range(rng.integers(1, m // 2 + 1)):
                last, (j, a, b) = j, rng.choice(m, 3, replace=False)
                b = last if kind == "chains" else b
                noise = noise if rng.random() < 0.7 else 10.0 ** rng.uniform(-16, -6)
                part = rng.choice([0, 1, 10.0 ** rng.uniform(-6, 0), 10.0 ** rng.uniform(-14, 0)])
                X[:, j] = X[:, a] + part * X[:, b] + noise * rng.normal(size=n)
        case "levels":  # exact relations beside near ones
            X[:, :4], X[:, 4] = np.eye(4)[np.arange(n) % 4], X[:, 5] + X[:, 0]
            X[:, 6], X[:, 7] = X[:, 4] + X[:, 0] + noise * X[:, 8], X[:, 1] + X[:, 2] + noise * X[:, 7]
            X[:, 9], X[:, 10] = X[:, 11] + 10.0 ** rng.uniform(-9, -3) * X[:, 12], X[:, 11] + noise * X[:, 9]
    return X[:, rng.permutation(m)] if rng.random() < 0.5 else X


class Fits(NamedTuple):
    """By subset. Moving each column and the target by a share of its length moves a residual by `sways` times that."""

    subsets: list
    ranks: np.ndarray  # -1 at the rank tolerance
    losses: np.ndarray
    sways: np.ndarray


def _gram_schmidt(vectors, height, ranks):
    """Take out of each stack's last vector its `ranks` longest others in turn. Return it, and the unit vectors."""
    stacks, units = np.arange(len(vectors)), []
    for i in range(ranks.max(initial=0)):
        squares = np.einsum("skh,skh->sk", vectors[:, :-1, :height], vectors[:, :-1, :height])
        longest = squares.argmax(axis=1)
        unit = vectors[stacks, longest] / np.sqrt(np.where(i < ranks, squares[stacks, longest], np.inf))[:, None]
        vectors -= np.einsum("skh,sh->sk", vectors[..., :height], unit[:, :height])[..., None] * unit[:, None]
        units.append(unit[:, :height])
    return vectors[:, -1], units


def _triangle(Z):
    """Return as many short vectors with the same lengths and angles, by Householder's reflections."""
    Z = Z.copy()
    for j in range(min(Z.shape)):
        mirror = Z[j, j:].copy()
        mirror[0] += np.copysign(np.sqrt(mirror @ mirror), mirror[0])
        if mirror.any():
            Z[j:, j:] -= np.outer(Z[j:, j:] @ mirror, mirror * (2 / (mirror @ mirror)))
    return Z[:, : len(Z)]


def _least_check_losses(residuals, bases, slopes):
    """Solve the dual program of every subset at once."""
    lengths = np.linalg.norm(residuals, axis=1) + 1e-300
    matrix = sparse.block_diag(list(bases), format="csr")
    costs = (residuals / lengths[:, None]).ravel()
    tight = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
    solve = partial(linprog, -costs, A_eq=matrix, b_eq=np.zeros(matrix.shape[0]), bounds=slopes, options=tight)
    duals = next(found.x for found in (solve(method=each) for each in ("highs", "highs-ipm")) if found.success)
    return (duals.reshape(residuals.shape) * residuals).sum(axis=1)


def precise_fits(X, y, subsets, weights, intercept, slopes=None):
    """Fit subsets of columns by least squares or, given its slopes, under a check loss."""
    ones = np.asarray(weights, LONG) ** (0.5 if slopes is None else 1)
    Z = np.column_stack([X, y]).T * ones
    lengths = np.sqrt((Z * Z).sum(axis=1))
    ones *= intercept / np.sqrt(ones @ ones)
    Z = Z / np.where(lengths > 0, lengths, 1)[:, None]
    Z -= np.outer(Z @ ones, ones)
    Z = _triangle(Z) if slopes is None else Z
    parts, subsets, height = [], sorted(subsets, key=len), Z.shape[1]
    for count, group in itertools.groupby(subsets, len):
        stacks = Z[np.array([(*subset, -1) for subset in group])]
        singular = np.linalg.svd(stacks[:, :-1].astype(float), compute_uv=False)
        ranks = (singular > BAND[1]).sum(axis=1)
        coordinates = np.broadcast_to(np.eye(count + 1), (len(stacks), count + 1, count + 1))
        last, units = _gram_schmidt(np.concatenate([stacks, coordinates], axis=2), height, ranks)
        residuals, sways = last[:, :height].astype(float), np.abs(last[:, height:]).sum(axis=1).astype(float)
        if slopes is None:
            losses = (residuals**2).sum(axis=1)
        else:  # its coefficients may differ from those of least squares by a residual over a singular value
            bases = np.stack([np.broadcast_to(ones, residuals.shape), *units], axis=1).astype(float)
            losses = _least_check_losses(residuals, bases, slopes)
            least = singular.min(axis=1, where=singular > BAND[1], initial=1.0)
            sways = (sways + count * np.linalg.norm(residuals, axis=1) / least) * np.sqrt(height)
        parts.append((np.where((singular > BAND[0]).sum(axis=1) > ranks, -1, ranks), losses, sways))
    ranks, losses, sways = map(np.concatenate, zip(*parts, strict=True))
    length = float(lengths[-1])
    return Fits(subsets, ranks, losses * length ** (2 if slopes is None else 1), sways * length)

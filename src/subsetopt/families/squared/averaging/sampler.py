"""A Markov chain on subsets, whose fit is kept up to date by sweeping.

A scan proposes to flip each term in turn, by Metropolis's rule, and notes its probability given all the others. Then
one chosen term is replaced by any other in proportion to the weights, which lets near copies take each other's place.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Flags, Floats, Ints
from subsetopt.core.weighting import Weighting
from subsetopt.families.squared.averaging.terms import Terms, is_allowed
from subsetopt.kernels.compiler.jit import inlined, kernel, step
from subsetopt.kernels.compiler.reference import by_reference
from subsetopt.kernels.linalg.dense import EPSILON
from subsetopt.kernels.linalg.sweep import (
    SPANNED,
    Sweep,
    add_column,
    clear,
    cost_of_dropping,
    drop_column,
    gain_of_adding,
    quadratic_form,
)
from subsetopt.kernels.tree import DROP, KEEP

# Errors build up in a swept fit, so it is made afresh when they reach this, and after some hundreds of drops.
_MAX_DRIFT = 1e-11
_DRIFT_OF_A_DROP = _MAX_DRIFT / 300
_HEAD = np.dtype(
    [
        ("count", np.int64),  # of the chosen terms that are not forced
        ("columns", np.int64),  # chosen, swept or not
        ("log_weight", np.float64),
        ("drift", np.float64),
        ("best", np.float64),  # the log weight of `heaviest`
    ]
)


class Sampler(NamedTuple):
    """One thread's room for running any chain."""

    head: Any
    sweep: Sweep
    terms: Terms
    by_size: Floats
    by_count: Floats
    power: float
    shift: float
    states: Ints  # by term
    heaviest: Ints  # the same for the heaviest subset of the run
    places: Ints  # by column: where it is among the swept ones, or -1
    scores: Floats
    picked: Ints
    block: Floats

    @classmethod
    def allocate(cls, columns: Floats, terms: Terms, weighting: Weighting) -> Self:
        widths = np.diff(terms.starts)
        widest = int(widths.max())
        return cls(
            head=np.zeros(1, _HEAD),
            sweep=Sweep.allocate(columns, max(weighting.largest, 1)),
            terms=terms,
            by_size=np.append(weighting.by_size, np.full(widest, -np.inf)),
            by_count=weighting.by_count,
            power=weighting.power,
            shift=weighting.shift,
            states=np.empty(len(widths), np.int64),
            heaviest=np.empty(len(widths), np.int64),
            places=np.empty(len(columns) - 1, np.int64),
            scores=np.empty(len(widths)),
            picked=np.empty(widest, np.int64),
            block=np.empty((widest + 1, widest)),
        )


@kernel
def run_chain(state: Sampler, uniforms: Floats, sums: Floats, draws: Flags, log_weights: Floats) -> None:
    """Go on from `states`, with a scan for each row of uniform numbers: one for each term, and two more.

    Add the terms' conditional probabilities to `sums`. Record subsets at even intervals, in the last two arrays.
    """
    sampler = by_reference(state)
    head, states, n_terms = sampler.head[0], sampler.states, len(sampler.states)
    head.best, head.drift = -np.inf, np.inf
    for scan in range(len(uniforms)):
        for term in range(n_terms):
            if head.drift > _MAX_DRIFT:
                _rebuild(sampler)
            odds = math.exp(min(_after_flipping(sampler, term) - head.log_weight, 100.0))
            sums[term] += (1.0 if states[term] == KEEP else odds) / (1 + odds)
            if uniforms[scan, term] < odds:
                _flip(sampler, term)
                _note(sampler)
        _replace(sampler, uniforms[scan, -2], uniforms[scan, -1])
        sampler.sweep.head[0].work += 40 * n_terms
        if (scan + 1) * len(draws) % len(uniforms) < len(draws):
            row = scan * len(draws) // len(uniforms)
            log_weights[row] = head.log_weight
            for term in range(n_terms):
                draws[row, term] = states[term] == KEEP


@step
def _replace(sampler: Sampler, which: float, by: float) -> None:
    """Take out one of the free chosen terms, and put any one term in."""
    terms, states, scores = sampler.terms, sampler.states, sampler.scores
    if not sampler.head[0].count:
        return
    old, wanted = -1, 1 + int(which * sampler.head[0].count)
    while wanted:
        old += 1
        wanted -= states[old] == KEEP and not terms.is_forced[old]
    if _after_flipping(sampler, old) == -np.inf:
        return
    _flip(sampler, old)
    top, total, new = -np.inf, 0.0, old
    for term in range(len(states)):
        scores[term] = _after_flipping(sampler, term) if states[term] == DROP else -np.inf
        top = max(top, scores[term])
    for term in range(len(states)):
        if scores[term] > top - 40:
            weight = math.exp(scores[term] - top)
            total += weight
            scores[term] = total
        else:
            scores[term] = 0.0
    for term in range(len(states)):
        if scores[term] > by * total:
            new = term
            break
    _flip(sampler, new)
    _note(sampler)


@inlined
def _after_flipping(sampler: Sampler, term: int) -> float:
    """Return the log weight of the subset with this term flipped."""
    terms, sweep, head = sampler.terms, sampler.sweep, sampler.head[0]
    if not is_allowed(terms, sampler.states, 2 * term + 1 - sampler.states[term]):
        return -np.inf
    column, loss, size = terms.starts[term], sweep.head[0].loss, sweep.head[0].size
    if terms.starts[term + 1] > column + 1 or size < head.columns:
        return _after_flipping_any(sampler, term)
    if sampler.states[term] == KEEP:
        at = sampler.places[column]
        return _log_weight(
            sampler, loss + sweep.coefficients[at] ** 2 / sweep.inverse[at, at], size - 1, head.count - 1
        )
    if not sweep.norms[column] > SPANNED:
        return -np.inf
    return _log_weight(sampler, loss - sweep.covariances[column] ** 2 / sweep.norms[column], size + 1, head.count + 1)


@step
def _after_flipping_any(sampler: Sampler, term: int) -> float:
    """The same for a term of several columns, or among dependent ones. Where relations are at stake, it is tried."""
    terms, sweep, head, picked = sampler.terms, sampler.sweep, sampler.head[0], sampler.picked
    first, loss, size = terms.starts[term], sweep.head[0].loss, sweep.head[0].size
    width = terms.starts[term + 1] - first
    if sampler.states[term] == DROP:
        for a in range(width):
            picked[a] = first + a
        gain, rank = gain_of_adding(sweep, picked, width, sampler.block)
        log_weight = _log_weight(sampler, loss - gain, size + rank, head.count + 1) if rank else -np.inf
        if rank == width or log_weight == -np.inf:
            return log_weight
    elif _swept_places(sampler, term) == width and (size == head.columns or not terms.decides_padding[term]):
        cost = cost_of_dropping(sweep, picked, width, sampler.block)
        return _log_weight(sampler, loss + cost, size - width, head.count - 1)
    _flip(sampler, term)
    log_weight = -np.inf if _is_padded(sampler) else head.log_weight
    _flip(sampler, term)
    return log_weight


@inlined
def _log_weight(sampler: Sampler, loss: float, size: int, count: int) -> float:
    return sampler.by_size[size] + sampler.by_count[count] - sampler.power * math.log(sampler.shift + max(loss, 1e-15))


@step
def _swept_places(sampler: Sampler, term: int) -> int:
    """Put in `picked` the places of a term's swept columns, and return their number."""
    n = 0
    for column in range(sampler.terms.starts[term], sampler.terms.starts[term + 1]):
        if sampler.places[column] >= 0:
            sampler.picked[n], n = sampler.places[column], n + 1
    return n


@step
def _is_padded(sampler: Sampler) -> bool:
    """A term can be spared if the other terms' unswept columns load on its swept ones with full rank."""
    terms, states, block, loadings = sampler.terms, sampler.states, sampler.block, sampler.sweep.loadings
    unswept = sampler.head[0].columns - sampler.sweep.head[0].size
    for spared in range(len(states) if unswept else 0):
        if states[spared] == DROP or not terms.is_dependent[spared] or not is_allowed(terms, states, 2 * spared + DROP):
            continue
        n = _swept_places(sampler, spared)
        if n > unswept:
            continue
        for a in range(n + 1):
            for b in range(n):
                block[a, b] = 0.0
        for term in range(len(states)):
            for column in range(terms.starts[term], terms.starts[term + 1] if states[term] == KEEP else 0):
                for a in range(n if term != spared and sampler.places[column] < 0 else 0):
                    for b in range(a + 1):
                        block[a, b] += loadings[sampler.picked[a], column] * loadings[sampler.picked[b], column]
        sampler.sweep.head[0].work += len(sampler.places) + unswept * n * n
        if quadratic_form(block, n)[1] == n:
            return True
    return False


@step
def _flip(sampler: Sampler, term: int) -> None:
    sweep, head, places = sampler.sweep, sampler.head[0], sampler.places
    first, end = sampler.terms.starts[term], sampler.terms.starts[term + 1]
    had_unswept = sweep.head[0].size < head.columns
    sampler.states[term] ^= 1
    change = 1 if sampler.states[term] == KEEP else -1
    head.count += change
    head.columns += change * (end - first)
    if change > 0:
        _sweep_in(sampler, term, term + 1)
    else:
        for column in range(first, end):
            at = places[column]
            if at >= 0:
                head.drift += _DRIFT_OF_A_DROP + EPSILON * sweep.inverse[at, at]
                drop_column(sweep, at)
                places[sweep.chosen[at]] = at
                places[column] = -1
        if had_unswept:
            _sweep_in(sampler, 0, len(sampler.states))
    head.log_weight = _log_weight(sampler, sweep.head[0].loss, sweep.head[0].size, head.count)


@step
def _sweep_in(sampler: Sampler, begin: int, end: int) -> None:
    """Sweep the columns that add rank, among those of the chosen terms in this range."""
    sweep, starts = sampler.sweep, sampler.terms.starts
    for term in range(begin, end):
        for column in range(starts[term], starts[term + 1] if sampler.states[term] == KEEP else 0):
            if sampler.places[column] < 0:
                size, norm = sweep.head[0].size, sweep.norms[column]
                add_column(sweep, column)
                if sweep.head[0].size > size:
                    sampler.places[column] = size
                    sampler.head[0].drift += abs(sweep.loadings[size, column] - 1) * norm  # its loading on itself


@step
def _rebuild(sampler: Sampler) -> None:
    sweep, terms, head = sampler.sweep, sampler.terms, sampler.head[0]
    clear(sweep)
    head.count = head.columns = 0
    for column in range(len(sampler.places)):
        sampler.places[column] = -1
    for term in range(len(sampler.states)):
        if sampler.states[term] == KEEP:
            head.count += not terms.is_forced[term]
            head.columns += terms.starts[term + 1] - terms.starts[term]
    _sweep_in(sampler, 0, len(sampler.states))
    head.log_weight, head.drift = _log_weight(sampler, sweep.head[0].loss, sweep.head[0].size, head.count), 0.0
    _note(sampler)


@inlined
def _note(sampler: Sampler) -> None:
    head = sampler.head[0]
    if head.log_weight > head.best:
        head.best = head.log_weight
        for term in range(len(sampler.states)):
            sampler.heaviest[term] = sampler.states[term]

"""Turn a design into the one that is left when its absorbed categoricals are in every model."""

from dataclasses import replace

import numpy as np

from subsetopt.core.errors import InputError
from subsetopt.core.options import Options
from subsetopt.core.wording import counted, listing
from subsetopt.data.effects import Effects
from subsetopt.data.notes import Notes
from subsetopt.data.preparation import Design

_SPANNED = 1e-12  # of a column's length, as for rank


def absorb(design: Design, options: Options) -> Design:
    """By Frisch, Waugh and Lovell's theorem, each subset then has the loss and slopes that it has with the dummies."""
    problem, absorbed = design.problem, design.panel.absorbed
    if not absorbed:
        return design
    from subsetopt.data.projection import Projection  # SciPy is slow to import

    projection = Projection([each.codes for each in absorbed], problem.weights)
    X, on_columns, removed = projection.apply(problem.X, options.threads)
    y, on_target, removed_of_target = projection.apply(problem.y[:, None])
    names, rank = listing(each.name for each in absorbed), projection.rank - 1
    if problem.n - projection.rank < 2:
        raise InputError(
            f"The levels of {names} in absorb= leave {problem.n - projection.rank:g} degrees of freedom of "
            f"{problem.n:g} rows, and selection needs 2. Absorb only columns whose levels repeat."
        )
    if np.ptp(y) <= _SPANNED * np.abs(problem.y).max():
        raise InputError(f"The levels of {names} in absorb= fix the target, so there is nothing left to explain.")
    within = replace(
        problem, X=X, y=y[:, 0], intercept=True, absorbed=rank, absorbed_lengths=np.append(removed, removed_of_target)
    )
    levels = {each.name: each.levels for each in absorbed}
    effects = Effects(levels, np.hstack([on_columns, on_target]), problem.term_of_column)
    notes = (*design.notes, *_notes(design, projection.components))
    return replace(design, problem=within, encoding=replace(design.encoding, effects=effects), notes=notes)


def _notes(design: Design, components: int) -> Notes:
    problem, absorbed = design.problem, design.panel.absorbed
    levels = listing(absorbed, lambda each: f"{each.name!r} ({counted(len(each.levels), 'level')})")
    notes = Notes([f"Every model has an effect for each level of {levels}. They count as parameters, not in the size."])
    repeats = problem.weights if problem.frequency else None
    is_alone = np.any([np.bincount(each.codes, repeats)[each.codes] <= 1 for each in absorbed], axis=0)
    if alone := int(is_alone.sum()):
        notes.append(f"Rows that are alone in an absorbed level are fitted exactly, and add no evidence: {alone:,}.")
    if components > 1:
        notes.append(
            f"The absorbed levels form {components:,} sets that share no row. The data do not determine "
            "the prediction for a row that mixes levels from two sets."
        )
    return notes

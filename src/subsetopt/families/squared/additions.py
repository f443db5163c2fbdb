"""The loss after adding each of many single columns to one fit. The losses rank candidates and prove nothing."""

from subsetopt.core.arrays import Floats, Ints
from subsetopt.kernels.compiler.jit import kernel
from subsetopt.kernels.compiler.reference import by_reference
from subsetopt.kernels.linalg.dense import dot, rescale, subtract
from subsetopt.kernels.linalg.orthogonal import QrWorkspace, new_direction, regress


@kernel
def score_additions(state: QrWorkspace, chosen: Ints, candidates: Ints, losses: Floats) -> None:
    qr, spare = by_reference(state), len(chosen) + 1
    rank = regress(qr, chosen, 0)[1]
    residual, direction, height = qr.work[len(chosen)], qr.work[spare], qr.height
    for at in range(len(candidates)):
        if new_direction(qr, spare, candidates[at], rank):
            # Form the new residual, since a difference of squares would cancel near a perfect fit.
            rescale(direction, dot(direction, residual, height), height)
            subtract(direction, 1.0, residual, height)
            losses[at] = dot(direction, direction, height)
